"""`--executor slurm-status`: the stock Slurm executor, with job status from slurm-statusd."""

from snakemake_executor_plugin_slurm import common_settings

from .executor import Executor
from .settings import share_stock_settings

__all__ = ["Executor", "common_settings"]

share_stock_settings()
