use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn profile(_: &Arguments) -> Result<()> {
    Ok(())
}
