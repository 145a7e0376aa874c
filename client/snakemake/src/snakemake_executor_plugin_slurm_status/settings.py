"""Makes the `--slurm-*` options and profile keys apply to this executor too."""

from typing import Any

from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry
from snakemake_interface_executor_plugins.registry.plugin import Plugin


def share_stock_settings() -> None:
    """Snakemake prefixes a plugin's options with its name, and has no hook to change that.

    Declaring the stock settings as ours would rename them all, and profiles would silently stop
    applying. So this plugin declares none, and is handed the stock plugin's.
    """
    own_settings = Plugin.get_settings

    def get_settings(plugin: Any, args: Any) -> Any:
        if plugin.name == "slurm-status":
            plugin = ExecutorPluginRegistry().get_plugin("slurm")
        return own_settings(plugin, args)

    Plugin.get_settings = get_settings
