package slurmstatus.nextflow;

import java.util.concurrent.TimeUnit;
import nextflow.executor.GridTaskHandler;
import nextflow.processor.TaskRun;

/** Ends a task as soon as Slurm's verdict shows that waiting for its exit file is pointless. */
public class SlurmStatusTaskHandler extends GridTaskHandler {
    // A job whose result is lost may have succeeded, and its exit file may still be on its way.
    private static final long LOST_GRACE_NANOS = TimeUnit.SECONDS.toNanos(15);

    private final SlurmStatusExecutor slurm;
    private Object jobId;
    private Long lostAt;

    SlurmStatusTaskHandler(TaskRun task, SlurmStatusExecutor slurm) {
        super(task, slurm);
        this.slurm = slurm;
    }

    @Override
    protected Integer readExitStatus() {
        if (jobId == null) {
            jobId = getTraceRecord().get("native_id");
        }
        Integer exit = super.readExitStatus();
        if (exit == null) {
            exit = slurm.status(jobId).map(this::verdict).orElse(null);
        }
        if (exit != null) {
            slurm.forget(jobId);
        }
        return exit;
    }

    /** Success is left to the exit file, whose arrival also shows that the outputs are visible. */
    private Integer verdict(JobStatus status) {
        if (!status.isOver() || status.state().equals("COMPLETED")) {
            lostAt = null;
            return null;
        }
        if (!status.outcome().equals("FOUND")) {
            lostAt = lostAt == null ? System.nanoTime() : lostAt;
            if (System.nanoTime() - lostAt < LOST_GRACE_NANOS) {
                return null;
            }
        }
        JobTracker.log.warn(
                "Slurm job {} of {} ended as {}", jobId, getTask().getName(), status.state());
        return status.exitStatus();
    }
}
