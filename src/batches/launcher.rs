//! Reads this process's rank from the variables that its launcher sets.

use std::env;

use crate::error::{Result, ensure, error};

/// Innermost first: Slurm often starts one of the others, whose processes inherit its variables.
const LAUNCHERS: [(&str, &str); 5] = [
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    // MPICH's `-pmi-port` gives this in place of a rank, and no world.
    ("PMI_ID", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

/// This process's `(rank, world)` under torchrun, Open MPI, MPICH or Slurm, for
/// [`Batches::shard`](crate::Batches::shard). With no launcher that is `(0, 1)`.
///
/// One of a launcher's two variables without the other is an error, because guessing would train
/// every rank on the same data.
///
/// ```
/// # use ndbatch::{Dataset, ndarray::Array1};
/// # let dataset = Dataset::from_arrays(Array1::<u8>::zeros(100), Array1::<u8>::zeros(100))?;
/// let (rank, world) = ndbatch::rank_from_env()?;
/// let batches = dataset.batches(64).shuffle(7, 0).shard(rank, world);
/// # Ok::<(), ndbatch::Error>(())
/// ```
pub fn rank_from_env() -> Result<(usize, usize)> {
    for (rank_name, mut world_name) in LAUNCHERS {
        let rank = number(rank_name)?;
        if rank_name == "SLURM_PROCID" {
            // A job's own script has the allocation's task count, but only `srun` starts tasks.
            if is_set("SLURM_JOB_ID") && !is_set("SLURM_STEP_ID") && rank.unwrap_or(0) == 0 {
                break;
            }
            if is_set("SLURM_STEP_NUM_TASKS") {
                world_name = "SLURM_STEP_NUM_TASKS";
            }
        }
        let (set, unset) = match (rank, number(world_name)?) {
            (None, None) => continue,
            (Some(rank), Some(world)) => {
                ensure!(
                    rank < world,
                    Invalid,
                    "{rank_name} is {rank}, expected less than {world_name}, which is {world}"
                );
                return Ok((rank, world));
            }
            (Some(_), None) => (rank_name, world_name),
            (None, Some(_)) => (world_name, rank_name),
        };
        return Err(error!(Invalid, "{set} is set but {unset} is not; set both or neither"));
    }
    Ok((0, 1))
}

fn is_set(name: &str) -> bool {
    env::var_os(name).is_some_and(|value| !value.is_empty())
}

fn number(name: &str) -> Result<Option<usize>> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let number = value.to_str().and_then(|text| text.trim().parse().ok());
    number.map(Some).ok_or_else(|| error!(Invalid, "{name} is {value:?}, expected a whole number"))
}
