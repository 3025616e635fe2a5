//! Numbers that are really one value per SIMD lane, so that a formula is written once for doubles,
//! for singles and for a plain `f64`.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};

pub trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + Add<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    type Token: Copy;
    type Scalar: Copy;
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;
    const LEN: usize;

    fn splat(token: Self::Token, value: Self::Scalar) -> Self;
    /// Reads the start of `values`.
    fn load(token: Self::Token, values: &[Self::Scalar]) -> Self;
    fn store(self, values: &mut [Self::Scalar]);
    /// `value` in as many lanes as `self` has.
    fn constant(self, value: f64) -> Self;
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    /// Like `at_most`, false where either side is NaN.
    fn below(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// Bit `i` is lane `i`.
    fn bits(mask: Self::Mask) -> u16;
    fn sum(self) -> f64;

    #[inline(always)]
    fn above(self, value: f64) -> Self::Mask {
        self.constant(value).below(self)
    }

    #[inline(always)]
    fn is_number(self) -> Self::Mask {
        self.at_most(self)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::select(self.below(other), other, self)
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::select(other.below(self), other, self)
    }

    #[inline(always)]
    fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    #[inline(always)]
    fn or_zero(self, keep: Self::Mask) -> Self {
        Self::select(keep, self, self.constant(0.0))
    }
}

/// Defines the functions that follow with `#[inline(always)]`, which each of them needs.
macro_rules! inlined {
    ($($function:item)*) => { $(#[inline(always)] $function)* };
}

macro_rules! operator {
    ($name:ident, $operator:ident, $method:ident) => {
        impl<S: Simd> $operator for $name<S> {
            type Output = Self;
            inlined! { fn $method(self, other: Self) -> Self { Self(self.0.$method(other.0)) } }
        }
        impl<S: Simd> $operator<f64> for $name<S> {
            type Output = Self;
            inlined! { fn $method(self, other: f64) -> Self { self.$method(self.constant(other)) } }
        }
    };
}

macro_rules! vector {
    ($name:ident, $scalar:ty, $vector:ident, $mask:ident) => {
        #[derive(Clone, Copy)]
        pub struct $name<S: Simd>(S::$vector);

        operator!($name, Add, add);
        operator!($name, Sub, sub);
        operator!($name, Mul, mul);
        operator!($name, Div, div);

        impl<S: Simd> Neg for $name<S> {
            type Output = Self;
            inlined! { fn neg(self) -> Self { Self(-self.0) } }
        }

        impl<S: Simd> Lanes for $name<S> {
            type Token = S;
            type Scalar = $scalar;
            type Mask = S::$mask;
            const LEN: usize = <S::$vector as SimdBase<S>>::LEN;

            inlined! {
                fn splat(simd: S, value: $scalar) -> Self { Self(SimdBase::splat(simd, value)) }
                fn load(simd: S, values: &[$scalar]) -> Self {
                    Self(SimdBase::from_slice(simd, &values[..Self::LEN]))
                }
                fn store(self, values: &mut [$scalar]) { self.0.store_slice(&mut values[..Self::LEN]) }
                fn constant(self, value: f64) -> Self {
                    Self::splat(crate::simd::ExtractToken::token(&self.0), value as $scalar)
                }
                fn mul_add(self, factor: Self, term: Self) -> Self { Self(self.0.mul_add(factor.0, term.0)) }
                fn sqrt(self) -> Self { Self(self.0.sqrt()) }
                fn abs(self) -> Self { Self(self.0.abs()) }
                fn copysign(self, sign: Self) -> Self { Self(self.0.copysign(sign.0)) }
                fn below(self, other: Self) -> S::$mask { self.0.simd_lt(other.0) }
                fn at_most(self, other: Self) -> S::$mask { self.0.simd_le(other.0) }
                fn select(mask: S::$mask, yes: Self, no: Self) -> Self { Self(mask.select(yes.0, no.0)) }
                fn bits(mask: S::$mask) -> u16 { mask.to_bitmask() as u16 }
                fn sum(self) -> f64 { self.0.reduce_sum().into() }
            }
        }
    };
}

vector!(Doubles, f64, f64s, mask64s);
vector!(Singles, f32, f32s, mask32s);

impl Lanes for f64 {
    type Token = ();
    type Scalar = f64;
    type Mask = bool;
    const LEN: usize = 1;

    inlined! {
        fn splat((): (), value: f64) -> f64 { value }
        fn load((): (), values: &[f64]) -> f64 { values[0] }
        fn store(self, values: &mut [f64]) { values[0] = self }
        fn constant(self, value: f64) -> f64 { value }
        fn mul_add(self, factor: f64, term: f64) -> f64 { self * factor + term }
        fn sqrt(self) -> f64 { self.sqrt() }
        fn abs(self) -> f64 { self.abs() }
        fn copysign(self, sign: f64) -> f64 { self.copysign(sign) }
        fn below(self, other: f64) -> bool { self < other }
        fn at_most(self, other: f64) -> bool { self <= other }
        fn select(mask: bool, yes: f64, no: f64) -> f64 { if mask { yes } else { no } }
        fn bits(mask: bool) -> u16 { mask.into() }
        fn sum(self) -> f64 { self }
    }
}

/// `array![i in 0..N => value]`. Unlike `array::from_fn` it leaves no closure to be inlined.
macro_rules! array {
    ($index:ident in 0..$length:expr => $value:expr) => {{
        let mut values = [{
            let $index = 0usize;
            $value
        }; $length];
        for $index in 1..$length {
            values[$index] = $value;
        }
        values
    }};
}
pub(super) use array;
