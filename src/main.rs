use std::process::ExitCode;

/// It replaces C's `malloc` too, which librdkafka calls for every record.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    weirstat::main()
}
