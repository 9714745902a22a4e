//! The rule for converting one value: to a float it rounds to nearest, to anything else it is
//! exact or fails.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

/// Any element, without loss. Inlined conversions compile it away.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

/// The Rust type of a [`DType`](crate::DType).
pub(crate) trait Scalar: Copy + Default + std::fmt::Display {
    const SIZE: usize = size_of::<Self>();

    /// Reads `SIZE` bytes in this machine's order or, with `SWAP`, in the other.
    fn read<const SWAP: bool>(bytes: &[u8]) -> Self;
    fn bytes(values: &[Self]) -> &[u8];
    fn number(self) -> Number;
    fn from_number(number: Number) -> Option<Self>;

    #[inline(always)]
    fn to_f32(self) -> f32 {
        f32::from_number(self.number()).unwrap_or_default()
    }
}

#[inline(always)]
fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a whole element")
}

macro_rules! integers {
    ($($type:ty => $variant:ident),*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn read<const SWAP: bool>(bytes: &[u8]) -> Self {
                let value = Self::from_ne_bytes(array(bytes));
                if SWAP { value.swap_bytes() } else { value }
            }

            fn bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }

            #[inline(always)]
            fn number(self) -> Number {
                Number::$variant(self.into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                match number {
                    Number::Unsigned(value) => value.try_into().ok(),
                    Number::Signed(value) => value.try_into().ok(),
                    // The bound catches 2^63 and 2^64, which survive the saturating round trip.
                    Number::Float(value) => Some(value as Self)
                        .filter(|&whole| whole as f64 == value && value < Self::MAX as f64 + 1.0),
                }
            }
        }
    )*};
}

integers!(u8 => Unsigned, u16 => Unsigned, u32 => Unsigned, u64 => Unsigned);
integers!(i8 => Signed, i16 => Signed, i32 => Signed, i64 => Signed);

macro_rules! floats {
    ($($type:ty => $bits:ty),*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn read<const SWAP: bool>(bytes: &[u8]) -> Self {
                Self::from_bits(<$bits>::read::<SWAP>(bytes))
            }

            fn bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values)
            }

            #[inline(always)]
            fn number(self) -> Number {
                Number::Float(self.into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                Some(match number {
                    Number::Unsigned(value) => value as Self,
                    Number::Signed(value) => value as Self,
                    Number::Float(value) => value as Self,
                })
            }
        }
    )*};
}

floats!(f32 => u32, f64 => u64);

macro_rules! halves {
    ($($type:ty => $widen:expr),*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn read<const SWAP: bool>(bytes: &[u8]) -> Self {
                Self::from_bits(u16::read::<SWAP>(bytes))
            }

            fn bytes(values: &[Self]) -> &[u8] {
                bytemuck::cast_slice(values.reinterpret_cast())
            }

            #[inline(always)]
            fn number(self) -> Number {
                Number::Float(Scalar::to_f32(self).into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Option<Self> {
                Some(Self::from_f32(round_to_odd(number)))
            }

            #[inline(always)]
            fn to_f32(self) -> f32 {
                $widen(u32::from(self.to_bits()))
            }
        }
    )*};
}

halves!(f16 => widen_f16, bf16 => |bits: u32| f32::from_bits(bits << 16));

impl Scalar for bool {
    #[inline(always)]
    fn read<const SWAP: bool>(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }

    fn bytes(values: &[Self]) -> &[u8] {
        bytemuck::cast_slice(values)
    }

    #[inline(always)]
    fn number(self) -> Number {
        Number::Unsigned(self.into())
    }

    #[inline(always)]
    fn from_number(number: Number) -> Option<Self> {
        u8::from_number(number).filter(|&value| value <= 1).map(|value| value == 1)
    }
}

/// Unlike `half`'s own conversion this has no branch and no run-time dispatch, so it vectorises.
#[inline(always)]
fn widen_f16(bits: u32) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const ONE_STEP: u32 = 1 << 23;
    let shifted = (bits & 0x7fff) << 13;
    let mask = |exponent: u32| u32::from(bits & 0x7c00 == exponent).wrapping_neg();
    let normal = shifted + REBIAS + (REBIAS & mask(0x7c00));
    // Lend a subnormal a leading one, and let a subtraction take it back and normalise.
    let subnormal = f32::from_bits(shifted + REBIAS + ONE_STEP) - f32::from_bits(REBIAS + ONE_STEP);
    let magnitude = subnormal.to_bits() & mask(0) | normal & !mask(0);
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// Narrows to an `f32` whose last bit records whether anything was lost, so that rounding it once
/// more, to 16 bits, gives what rounding the original would.
#[inline(always)]
fn round_to_odd(number: Number) -> f32 {
    let sticky = |value: u64| match value >> 53 {
        0 => value as f64,
        _ => (value & !0x7ff | u64::from(value & 0x7ff != 0) << 11) as f64,
    };
    let wide = match number {
        Number::Unsigned(value) => sticky(value),
        Number::Signed(value) => sticky(value.unsigned_abs()).copysign(value as f64),
        Number::Float(value) => value,
    };
    let near = wide as f32;
    if f64::from(near) == wide || !near.is_finite() {
        return near;
    }
    let truncated = near.to_bits() - u32::from(f64::from(near).abs() > wide.abs());
    f32::from_bits(truncated | 1)
}
