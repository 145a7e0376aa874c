package slurmstatus.nextflow;

import nextflow.plugin.BasePlugin;
import org.pf4j.PluginWrapper;

/** The entry point that Nextflow's plugin loader asks for. */
public class SlurmStatusPlugin extends BasePlugin {
    public SlurmStatusPlugin(PluginWrapper wrapper) {
        super(wrapper);
    }
}
