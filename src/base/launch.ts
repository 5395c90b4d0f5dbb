/** Slurm lists each machine's tasks as in `2(x3),1`: three machines with two, and then one with one. */
function slurmTasksHere(): string | undefined {
  const { SLURM_STEP_TASKS_PER_NODE = "", SLURM_NODEID } = process.env;
  const counts = [...SLURM_STEP_TASKS_PER_NODE.matchAll(/(\d+)(?:\(x(\d+)\))?/g)].flatMap(
    ([, tasks, machines = 1]) => Array<string | undefined>(Number(machines)).fill(tasks),
  );
  return counts[Number(SLURM_NODEID)];
}

/** Where Open MPI's or MPICH's `mpirun`, or Slurm's `srun`, put this process. Alone, it is rank 0 of 1. */
export function launchPlace(): { rank: number; size: number; localRank: number; localSize: number } {
  const { env } = process;
  // A batch script has SLURM_PROCID too. Only the tasks of a step, which srun starts, are ranks.
  const slurm = env.SLURM_STEP_NUM_TASKS ? env : {};
  const first = (fallback: number, ...values: (string | undefined)[]): number =>
    Number(values.find(Boolean) ?? fallback);
  return {
    rank: first(0, env.OMPI_COMM_WORLD_RANK, env.PMI_RANK, slurm.SLURM_PROCID),
    size: first(1, env.OMPI_COMM_WORLD_SIZE, env.PMI_SIZE, slurm.SLURM_STEP_NUM_TASKS),
    localRank: first(0, env.OMPI_COMM_WORLD_LOCAL_RANK, env.MPI_LOCALRANKID, slurm.SLURM_LOCALID),
    localSize: first(1, env.OMPI_COMM_WORLD_LOCAL_SIZE, env.MPI_LOCALNRANKS, slurmTasksHere()),
  };
}
