//! The rank and the world come from the launcher's variables.

use crate::child;

/// What `rank_from_env` gives where only `variables` are set, of those that launchers set.
fn under(variables: &str) -> String {
    let mut command = child::command("launcher::print_rank");
    for (name, _) in std::env::vars_os() {
        let starts = |start| name.to_string_lossy().starts_with(start);
        if ["RANK", "WORLD_SIZE", "OMPI_", "PMI_", "SLURM_"].into_iter().any(starts) {
            command.env_remove(name);
        }
    }
    command.envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    child::output(&mut command).split('|').nth(1).unwrap().to_owned()
}

#[test]
#[ignore = "run by the tests below"]
fn print_rank() {
    match ndbatch::rank_from_env() {
        Ok((rank, world)) => println!("|{rank} of {world}|"),
        Err(error) => println!("|{error}|"),
    }
}

const SRUN: &str = "SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_PROCID=1 SLURM_NTASKS=2";

#[test]
fn each_launcher_gives_its_rank_and_world() {
    assert_eq!(under("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4"), "5 of 8");
    assert_eq!(under("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3"), "2 of 3");
    assert_eq!(under("PMI_RANK=0 PMI_SIZE=4"), "0 of 4");
    assert_eq!(under(SRUN), "1 of 2");
    assert_eq!(under("SLURM_PROCID=0 SLURM_NTASKS=2"), "0 of 2");
}

#[test]
fn no_launcher_means_one_rank() {
    assert_eq!(under(""), "0 of 1");
    assert_eq!(under("RANK= WORLD_SIZE="), "0 of 1");
}

#[test]
fn a_launcher_inside_another_counts() {
    assert_eq!(under(&format!("{SRUN} RANK=11 WORLD_SIZE=16")), "11 of 16");
    assert_eq!(under(&format!("{SRUN} OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_SIZE=8")), "6 of 8");
    assert_eq!(under(&format!("{SRUN} PMI_RANK=6 PMI_SIZE=8")), "6 of 8");
    assert_eq!(under("PMI_RANK=1 PMI_SIZE=2 RANK=11 WORLD_SIZE=16"), "11 of 16");
}

#[test]
fn a_slurm_job_without_srun_is_one_rank() {
    let (sbatch, salloc) = ("SLURM_JOB_ID=9 SLURM_PROCID=0", "SLURM_JOB_ID=9 SLURM_NTASKS=4");
    let shell = "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0";
    for job in [sbatch, salloc, &format!("{sbatch} SLURM_NTASKS=4"), &format!("{salloc} {shell}")] {
        assert_eq!(under(job), "0 of 1", "{job}");
    }
}

#[test]
fn a_slurm_step_counts_its_own_tasks() {
    assert_eq!(under(&format!("{SRUN} SLURM_STEP_NUM_TASKS=6")), "1 of 6");
}

#[test]
fn a_half_set_or_senseless_environment_is_an_error() {
    for (variables, words) in [
        ("RANK=1", "RANK is set but WORLD_SIZE is not"),
        (&format!("{SRUN} WORLD_SIZE=2"), "WORLD_SIZE is set but RANK is not"),
        ("OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE is not"),
        ("PMI_SIZE=2", "PMI_RANK is not"),
        ("PMI_ID=1 PMI_PORT=localhost:1", "PMI_ID is set but PMI_SIZE is not"),
        ("SLURM_PROCID=0", "SLURM_NTASKS is not"),
        ("SLURM_NTASKS=2", "SLURM_PROCID is not"),
        ("SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_NTASKS=2", "SLURM_PROCID is not"),
        ("RANK=2 WORLD_SIZE=2", "RANK is 2, expected less than WORLD_SIZE, which is 2"),
        ("RANK=0 WORLD_SIZE=0", "which is 0"),
        ("RANK=-1 WORLD_SIZE=2", r#"RANK is "-1", expected a whole number"#),
        ("PMI_RANK=0 PMI_SIZE=two", r#"PMI_SIZE is "two""#),
    ] {
        let error = under(variables);
        assert!(error.contains(words), "{variables}: {error}");
    }
}
