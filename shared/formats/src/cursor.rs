//! Reads bytes from the front.

/// What is wrong with some bytes. It is a thin pointer, so that results stay in registers.
pub type Fault = &'static &'static str;
pub type Decoded<T> = Result<T, Fault>;

pub const CUT_SHORT: Fault = &"it ends too soon";
pub const TOO_DEEP: Fault = &"it is nested over 128 deep";

#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn varint(&mut self) -> Decoded<u64> {
        let (value, rest) = match *self.0 {
            [byte @ 0..0x80, ref rest @ ..] => (byte.into(), rest),
            [low, high @ 0..0x80, ref rest @ ..] => (u64::from(low & 0x7F) | u64::from(high) << 7, rest),
            _ => long_varint(self.0)?,
        };
        self.0 = rest;
        Ok(value)
    }

    #[inline(always)]
    pub fn zigzag(&mut self) -> Decoded<i64> {
        self.varint().map(unzigzag)
    }

    #[inline(always)]
    pub fn take(&mut self, length: u64) -> Decoded<&'a [u8]> {
        let split = usize::try_from(length).ok().and_then(|length| self.0.split_at_checked(length));
        let (taken, rest) = split.ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(taken)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*taken)
    }

    /// Avro's bytes, which follow their length.
    #[inline(always)]
    pub fn counted(&mut self) -> Decoded<&'a [u8]> {
        let length = self.zigzag()?;
        self.take(length as u64)
    }
}

/// It takes no cursor, so that the caller's can stay in registers.
#[inline(never)]
fn long_varint(bytes: &[u8]) -> Decoded<(u64, &[u8])> {
    // Eight bytes are taken at once, with no branch on how many of them count.
    let word = match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte)),
    };
    let stops = !word & 0x8080_8080_8080_8080;
    let sevens = word & (stops ^ stops.wrapping_sub(1));
    let pairs = sevens & 0x007F_007F_007F_007F | (sevens & 0x7F00_7F00_7F00_7F00) >> 1;
    let quads = pairs & 0x0000_3FFF_0000_3FFF | (pairs & 0x3FFF_0000_3FFF_0000) >> 2;
    let (length, top) = match *bytes {
        _ if stops != 0 => (stops.trailing_zeros() as usize / 8 + 1, 0),
        [_, _, _, _, _, _, _, _, ninth @ ..0x80, ..] => (9, ninth),
        [_, _, _, _, _, _, _, _, ninth, tenth @ ..0x80, ..] => (10, ninth & 0x7F | tenth << 7),
        _ if bytes.len() < 10 => return Err(CUT_SHORT),
        _ => return Err(&"a number is over ten bytes long"),
    };
    Ok((quads & 0x0FFF_FFFF | quads >> 32 << 28 | u64::from(top) << 56, bytes.get(length..).ok_or(CUT_SHORT)?))
}

#[inline(always)]
pub fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}
