//! Finds all the line breaks of a block at once, which costs little more than counting them.

use wide::u8x16;

const STRETCH: usize = 64;
/// How many bytes are searched before what was found is put away.
const PART: usize = 4096;

/// The position of each `\n`.
pub fn find(bytes: &[u8]) -> Vec<u32> {
    let (mut breaks, mut found) = (Vec::with_capacity(bytes.len() / 128), [0; PART]);
    let (stretches, tail) = bytes.as_chunks::<STRETCH>();
    for (part, from) in stretches.chunks(PART / STRETCH).zip((0..).step_by(PART)) {
        let mut count = 0;
        for (stretch, from) in part.iter().zip((from..).step_by(STRETCH)) {
            let mut bits = breaks_in(stretch);
            // Most stretches hold none or one, and a branch between those cases could not be predicted.
            loop {
                found[count % PART] = from + bits.trailing_zeros();
                (count, bits) = (count + usize::from(bits != 0), bits & bits.wrapping_sub(1));
                if bits == 0 {
                    break;
                }
            }
        }
        breaks.extend_from_slice(&found[..count]);
    }
    breaks.extend(memchr::memchr_iter(b'\n', tail).map(|at| (bytes.len() - tail.len() + at) as u32));
    breaks
}

#[inline(always)]
fn breaks_in(stretch: &[u8; STRETCH]) -> u64 {
    let mask = |at: usize| u8x16::from_array(stretch.as_chunks().0[at]).simd_eq(u8x16::splat(b'\n')).to_bitmask();
    (0..4).rfold(0, |bits, at| bits << 16 | u64::from(mask(at)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_finds_what_a_plain_search_does() {
        for every in [1, 2, 3, 63, 64, 65, 200, 4096, 20_000] {
            for length in [0, 1, 63, 64, 65, 4095, 4096, 4097, 4160, 10_001] {
                let is_break = |at: &u32| (at + 1).is_multiple_of(every) || at % 997 == 5;
                let bytes: Vec<_> = (0..length).map(|at| if is_break(&at) { b'\n' } else { b'x' }).collect();
                assert_eq!(super::find(&bytes), Vec::from_iter((0..length).filter(is_break)), "{every}, {length}");
            }
        }
    }
}
