package slurmstatus.nextflow;

import java.util.Map;

/** What the proxy said about one job. */
record JobStatus(String outcome, String state, boolean isFinal, int exitCode, int signal) {
    /** Stands in until the first answer, and while the proxy cannot tell. */
    static final JobStatus NOT_KNOWN_YET = new JobStatus("UNAVAILABLE", "PENDING", false, 0, 0);

    private static final int SIGKILL = 9;
    private static final int SIGTERM = 15;

    /** Reads one line of {@code statusctl get --json}. */
    static JobStatus of(Map<?, ?> line) {
        return new JobStatus(
                String.valueOf(line.get("outcome")),
                String.valueOf(line.get("state")),
                Boolean.TRUE.equals(line.get("final")),
                line.get("exit_code") instanceof Number code ? code.intValue() : 0,
                line.get("signal") instanceof Number signal ? signal.intValue() : 0);
    }

    boolean isOver() {
        return isFinal || outcome.equals("NOT_FOUND");
    }

    boolean hasStarted() {
        return isOver() || state.equals("RUNNING") || state.equals("SUSPENDED");
    }

    /** The status that the task's wrapper would have written, for errorStrategy to judge. */
    int exitStatus() {
        if (state.equals("OUT_OF_MEMORY")) {
            return 128 + SIGKILL;
        }
        if (signal != 0) {
            return 128 + signal;
        }
        if (exitCode != 0) {
            return exitCode;
        }
        // Nextflow reads the largest value as "terminated by the external system".
        return state.equals("TIMEOUT") ? 128 + SIGTERM : Integer.MAX_VALUE;
    }
}
