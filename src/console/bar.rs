const WIDTH: usize = 16;

/// A bar as long as `value`'s share of `largest`, in eighths of a character. Anything above zero shows.
pub fn bar(value: f64, largest: f64) -> String {
    let eighths = (((value / largest).clamp(0.0, 1.0) * (8 * WIDTH) as f64).ceil()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
