package slurmstatus.nextflow;

import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import nextflow.executor.GridTaskHandler;
import nextflow.executor.SlurmExecutor;
import nextflow.processor.TaskRun;
import nextflow.util.ServiceName;
import org.pf4j.ExtensionPoint;

/** Takes the place of the built-in Slurm executor, and leaves to it what the proxy cannot serve. */
@ServiceName("slurm")
public class SlurmStatusExecutor extends SlurmExecutor implements ExtensionPoint {
    private static final Pattern ON_CLUSTER = Pattern.compile("job \\d+ on cluster (\\S+)");

    private final JobTracker tracker =
            new JobTracker(System.getenv().getOrDefault("SLURM_STATUS_STATUSCTL", "statusctl"));
    private final Map<String, String> clusters = new ConcurrentHashMap<>();

    /** Nextflow drops the cluster that sbatch names; without it the id would be a local job's. */
    @Override
    public Object parseJobId(String text) {
        Object id = super.parseJobId(text);
        Matcher cluster = ON_CLUSTER.matcher(text);
        if (cluster.find()) {
            clusters.put(id.toString(), cluster.group(1));
        } else {
            clusters.remove(id.toString());
        }
        return id;
    }

    @Override
    public GridTaskHandler createTaskHandler(TaskRun task) {
        return new SlurmStatusTaskHandler(task, this);
    }

    @Override
    public boolean checkStartedStatus(Object jobId, Object queue) {
        return status(jobId)
                .map(JobStatus::hasStarted)
                .orElseGet(() -> super.checkStartedStatus(jobId, queue));
    }

    @Override
    public boolean checkActiveStatus(Object jobId, Object queue) {
        return status(jobId)
                .map(status -> !status.isOver())
                .orElseGet(() -> super.checkActiveStatus(jobId, queue));
    }

    Optional<JobStatus> status(Object jobId) {
        return tracker.status(qualified(jobId));
    }

    void forget(Object jobId) {
        tracker.forget(qualified(jobId));
    }

    private String qualified(Object jobId) {
        String id = jobId.toString();
        String cluster = clusters.get(id.split("_")[0]);
        return cluster == null ? id : id + ";" + cluster;
    }
}
