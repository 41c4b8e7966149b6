//! Makes the table of services from `Cargo.toml`, so that a new service needs only its line there.

use std::{env, fs, io, path::Path};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=Cargo.toml");
    let manifest = fs::read_to_string("Cargo.toml")?;
    let table = manifest.lines().skip_while(|line| !line.starts_with("# The table of services")).skip(1);
    let crates = table.take_while(|line| !line.starts_with('[')).filter(|line| line.starts_with("weirstat-"));
    let crates = crates.filter_map(|line| line.split_once('=')).map(|(name, _)| name.trim().replace('-', "_"));
    let entries: String = crates.map(|name| format!("Entry::of::<{name}::Settings>(), ")).collect();
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("services.rs"), format!("&[{entries}]"))
}
