"""A seeded run of jobs, clients and faults, whose history is checked against Slurm's records."""
