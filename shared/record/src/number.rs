use core::fmt::NumBuffer;
use std::cmp::Ordering;

use bumpalo::Bump;

/// A finite number. Whole ones are kept exactly.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    /// Reads a decimal with an optional sign, fraction and exponent. `NaN` and infinities are not numbers.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        match text.parse::<i64>() {
            Ok(int) => Some(Self::Int(int.into())),
            Err(_) => Self::parse_wide(text.trim_ascii()),
        }
    }

    fn parse_wide(text: &str) -> Option<Self> {
        let float: f64 = fast_float2::parse(text).ok()?;
        let whole = if float.abs() < 2f64.powi(53) { None } else { text.parse().ok() };
        whole.map(Self::Int).or_else(|| Self::finite(float))
    }

    #[inline]
    pub fn finite(float: f64) -> Option<Self> {
        float.is_finite().then_some(Self::Float(float))
    }

    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // Converting 128 bits is a library call, and 64 one instruction.
            Self::Int(int) => i64::try_from(int).map_or_else(|_| wide_to_f64(int), |narrow| narrow as f64),
            Self::Float(float) => float,
        }
    }

    pub fn to_int(self) -> Option<i128> {
        match self {
            Self::Int(int) => Some(int),
            Self::Float(float) => (float.fract() == 0.0 && float.abs() < 1e30).then_some(float as i128),
        }
    }

    /// The number as JSON; a whole one has no fraction, however it was written.
    pub fn to_json(self) -> String {
        match self.to_int() {
            Some(int) => int.to_string(),
            None => serde_json::Value::from(self.to_f64()).to_string(),
        }
    }
}

#[cold]
#[inline(never)]
fn wide_to_f64(int: i128) -> f64 {
    int as f64
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let exact = |number: &Self| match *number {
            Self::Int(int) => int,
            Self::Float(float) => float as i128,
        };
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            // Large integers that round to one float still differ.
            _ => match self.to_f64().partial_cmp(&other.to_f64()) {
                Some(Ordering::Equal) | None => exact(self).cmp(&exact(other)),
                Some(order) => order,
            },
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

#[inline(never)]
pub(crate) fn digits(int: i128, arena: &Bump) -> &str {
    match i64::try_from(int) {
        Ok(narrow) => arena.alloc_str(narrow.format_into(&mut NumBuffer::new())),
        Err(_) => arena.alloc_str(int.format_into(&mut NumBuffer::new())),
    }
}

/// Past this many zeros a canonical decimal keeps an exponent, so that `1e999999999` stays short.
const MAX_PADDING: i64 = 400;

/// The one spelling of a valid JSON number: no exponent, no needless zero, and no trip through a float.
#[inline]
pub(crate) fn canonical<'a>(literal: &'a str, arena: &'a Bump) -> &'a str {
    let (mut fraction, mut exponent) = (false, false);
    for byte in literal.bytes() {
        fraction |= byte == b'.';
        exponent |= byte > b'9';
    }
    if exponent {
        return arena.alloc_str(&without_exponent(literal));
    }
    let trimmed = if fraction { literal.trim_end_matches('0').trim_end_matches('.') } else { literal };
    if trimmed == "-0" { "0" } else { trimmed }
}

#[cold]
fn without_exponent(literal: &str) -> String {
    let (sign, unsigned) = literal.split_at(usize::from(literal.starts_with('-')));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let from_first = all.trim_start_matches('0');
    let digits = from_first.trim_end_matches('0');
    if digits.is_empty() {
        return "0".to_owned();
    }
    let Ok(exponent) = exponent.parse::<i32>() else { return literal.to_owned() };
    // How many of `digits` stand before the decimal point.
    let point = from_first.len() as i64 - fraction.len() as i64 + i64::from(exponent);
    let zeros = point - digits.len() as i64;
    if zeros > MAX_PADDING || point < -MAX_PADDING {
        format!("{sign}{digits}e{zeros}")
    } else if zeros >= 0 {
        format!("{sign}{digits}{}", "0".repeat(zeros as usize))
    } else if point > 0 {
        format!("{sign}{}.{}", &digits[..point as usize], &digits[point as usize..])
    } else {
        format!("{sign}0.{}{digits}", "0".repeat(-point as usize))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_number_is_one_key() {
        let arena = Bump::new();
        for (literal, key) in [
            ("1", "1"),
            ("1.0", "1"),
            ("100", "100"),
            ("10.00", "10"),
            ("1.50", "1.5"),
            ("-0", "0"),
            ("-0.0", "0"),
            ("0e7", "0"),
            ("1e3", "1000"),
            ("1.25E+1", "12.5"),
            ("-120e-4", "-0.012"),
            ("0.010e2", "1"),
            ("18446744073709551617", "18446744073709551617"),
            ("10e999999", "1e1000000"),
        ] {
            assert_eq!(canonical(literal, &arena), key, "{literal}");
        }
    }

    #[test]
    fn only_finite_decimals_are_numbers() {
        for text in ["NaN", "Infinity", "-inf", "1e999", "", "1,5", "0x10", "1 2"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
        assert_eq!(Number::parse(" +007 "), Some(Number::Int(7)));
        assert_eq!(Number::parse("18446744073709551617"), Some(Number::Int(18446744073709551617)));
    }

    #[test]
    fn integers_compare_exactly_with_floats() {
        assert!(Number::Int(9007199254740993) > Number::Float(9007199254740992.0));
        assert_eq!(Number::Int(0), Number::Float(-0.0));
    }
}
