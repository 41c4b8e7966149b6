//! Where JSON's tokens end. Each function takes the position of a token and gives the one after it,
//! or `None` if the token is not valid.

use wide::u8x16;

use crate::record::Kind;

/// The first position from `at` whose byte `stops`, looking at sixteen at a time. It must stop at zero.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    let mask = |chunk: &[u8; 16]| stops(u8x16::from_array(*chunk)).to_bitmask();
    while let Some(chunk) = bytes[at..].first_chunk() {
        match mask(chunk) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    let left = bytes.len() - at;
    let found = match bytes.last_chunk() {
        Some(chunk) => (mask(chunk) | 1 << 16) >> (16 - left),
        None => {
            let mut padded = [0; 16];
            padded[..left].copy_from_slice(&bytes[at..]);
            mask(&padded)
        }
    };
    at + found.trailing_zeros() as usize
}

#[inline]
pub fn space(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

/// The bytes at which a string's plain text ends.
#[inline(always)]
pub fn stops_string(chunk: u8x16) -> u8x16 {
    // Flipping this bit puts the quote next to the control characters.
    let flipped = chunk ^ u8x16::splat(0x02);
    flipped.min(u8x16::splat(0x20)).simd_eq(flipped) | chunk.simd_eq(u8x16::splat(b'\\'))
}

/// Also says whether the string holds an escape.
#[inline(always)]
pub fn string(bytes: &[u8], quote: usize) -> Option<(usize, bool)> {
    let (mut at, mut escaped) = (quote + 1, false);
    loop {
        at = find(bytes, at, stops_string);
        if bytes.get(at) == Some(&b'"') {
            return Some((at + 1, escaped));
        }
        at += match &bytes[at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => 6,
            _ => return None,
        };
        escaped = true;
    }
}

#[inline(always)]
fn after_digits(bytes: &[u8], at: usize) -> usize {
    find(bytes, at, |chunk| {
        let value = chunk - u8x16::splat(b'0');
        value.max(u8x16::splat(10)).simd_eq(value)
    })
}

#[inline(always)]
fn digits(bytes: &[u8], at: usize) -> Option<usize> {
    Some(after_digits(bytes, at)).filter(|end| *end > at)
}

#[inline(always)]
pub fn number(bytes: &[u8], start: usize) -> Option<usize> {
    let first = start + usize::from(*bytes.get(start)? == b'-');
    // The search begins in the same place with a sign as without, so it need not wait to learn which.
    let mut at = after_digits(bytes, start + 1);
    if !bytes.get(first)?.is_ascii_digit() || (bytes[first] == b'0' && at > first + 1) {
        return None;
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits(bytes, at + 1)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

/// Anything but an array or an object, and its kind. Tests in a row are predicted better than a jump through a table.
#[inline(always)]
pub fn scalar(bytes: &[u8], at: usize) -> Option<(usize, Kind)> {
    let first = *bytes.get(at)?;
    if first == b'"' {
        string(bytes, at).map(|(end, escaped)| (end, if escaped { Kind::Escaped } else { Kind::Text }))
    } else if first <= b'9' {
        Some((number(bytes, at)?, Kind::Number))
    } else if first == b'n' {
        bytes[at..].starts_with(b"null").then_some((at + 4, Kind::Null))
    } else {
        // No branch tells these two apart.
        let is_false = usize::from(first == b'f');
        let end = at + is_false + 4;
        let ending = [u32::from_le_bytes(*b"true"), u32::from_le_bytes(*b"alse")][is_false];
        (u32::from_le_bytes(*bytes.get(end - 4..)?.first_chunk()?) == ending)
            .then_some((end, if is_false == 0 { Kind::True } else { Kind::False }))
    }
}

/// Whether all of `text` is a number by JSON's rules, which `007` and `+1` are not.
#[inline]
pub fn is_number(text: &str) -> bool {
    number(text.as_bytes(), 0) == Some(text.len())
}

/// Appends what the inside of a valid string stands for. Half a surrogate pair stands for nothing.
pub fn unescape(mut rest: &str, out: &mut String) -> Option<()> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    while let Some(backslash) = rest.find('\\') {
        out.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let (c, length) = match rest.as_bytes()[1] {
            b'u' => {
                let c = char::decode_utf16(unit(rest).into_iter().chain(unit(&rest[6..]))).next()?.ok()?;
                (c, 6 * c.len_utf16())
            }
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            itself => (char::from(itself), 2),
        };
        out.push(c);
        rest = &rest[length..];
    }
    out.push_str(rest);
    Some(())
}
