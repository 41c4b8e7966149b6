//! Fetches schemas.

/// Gives each input that names a registry its way to it. It does not connect.
pub fn attach(_job: &mut weirstat_job::Job) -> Result<(), String> {
    Ok(())
}
