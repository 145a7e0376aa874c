package slurmstatus.nextflow;

import groovy.json.JsonException;
import groovy.json.JsonSlurper;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The status of a run's jobs, all read with one statusctl call a round. statusctl brings the site's
 * discovery and every kind of identity, so the plugin needs no gRPC or MUNGE of its own.
 */
final class JobTracker {
    // Nextflow shows on the console only what is logged under its own name.
    static final Logger log = LoggerFactory.getLogger("nextflow.slurmstatus");
    private static final long MAX_AGE_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final int IDS_PER_CALL = 5000;

    private final String statusctl;
    private final Map<String, JobStatus> jobs = new HashMap<>();
    private long readAt = System.nanoTime() - MAX_AGE_NANOS;
    private boolean reachable = true;
    private boolean knowsRun;
    private boolean warned;

    JobTracker(String statusctl) {
        this.statusctl = statusctl;
    }

    /** Returns a job's status, or nothing if the proxy does not serve it now. */
    synchronized Optional<JobStatus> status(String id) {
        jobs.putIfAbsent(id, JobStatus.NOT_KNOWN_YET);
        if (System.nanoTime() - readAt >= MAX_AGE_NANOS) {
            refresh();
        }
        JobStatus status = jobs.get(id);
        // A proxy that has seen none of the run's jobs may be another cluster's.
        boolean foreign =
                status.outcome().equals("INVALID")
                        || (status.outcome().equals("NOT_FOUND") && !knowsRun);
        return reachable && !foreign ? Optional.of(status) : Optional.empty();
    }

    synchronized void forget(String id) {
        jobs.remove(id);
    }

    private void refresh() {
        List<String> ids = new ArrayList<>(jobs.keySet());
        try {
            for (int from = 0; from < ids.size(); from += IDS_PER_CALL) {
                read(ids.subList(from, Math.min(from + IDS_PER_CALL, ids.size())));
            }
            reachable = true;
        } catch (IOException | JsonException error) {
            reachable = false;
            if (!warned) {
                warned = true;
                log.warn("slurm-status: {}. Polling Slurm until that changes.", error.getMessage());
            }
        }
        readAt = System.nanoTime();
    }

    private void read(List<String> ids) throws IOException {
        List<String> command = new ArrayList<>(List.of(statusctl, "get", "--json", "--timeout=10s"));
        command.addAll(ids);
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        process.getOutputStream().close();
        String output;
        try (var stream = process.getInputStream()) {
            output = new String(stream.readAllBytes(), StandardCharsets.UTF_8);
        }
        // The exit status also reflects the jobs, so count the answers instead.
        List<String> answers = output.lines().filter(line -> line.startsWith("{")).toList();
        if (answers.size() != ids.size()) {
            throw new IOException(output.strip().lines().findFirst().orElse("no answer"));
        }
        JsonSlurper json = new JsonSlurper();
        for (String answer : answers) {
            Map<?, ?> line = (Map<?, ?>) json.parseText(answer);
            JobStatus status = JobStatus.of(line);
            knowsRun |= status.outcome().equals("FOUND");
            jobs.replace(String.valueOf(line.get("key")), status);
        }
    }
}
