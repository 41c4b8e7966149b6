use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weirstat_service::{Builder, Problem, Service, Work};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Settings {}

impl Service for Settings {
    const NAME: &str = "pattern";
    const TRIALS: &[&str] = &[];

    fn build(self, _: &mut Builder) -> Result<Work, Problem> {
        Err(Problem::new("service", "it is not built yet"))
    }
}
