use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::Error;

const MICROS_A_DOLLAR: u64 = 1_000_000;

/// An amount of US dollars, exact to a millionth. Sums saturate, so no reply
/// can wrap a total round to slip under a cap.
///
/// As text it has two to six decimals: `0.40`, `0.0125`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(u64);

impl Usd {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// So many millionths of a dollar, up to what a signed column can store.
    pub fn from_micros(micros: u64) -> Self {
        Self(micros.min(i64::MAX.unsigned_abs()))
    }

    /// The amount in millionths of a dollar.
    pub fn micros(self) -> u64 {
        self.0
    }

    /// What is left of this amount after `spent`, or nothing.
    pub fn less(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0))
    }

    /// Rounded up to a whole cent.
    pub fn up_to_a_cent(self) -> Self {
        Self::from_micros(self.0.next_multiple_of(MICROS_A_DOLLAR / 100))
    }

    /// The price of `count` things at this price.
    pub fn times(self, count: usize) -> Self {
        Self::from_micros(self.0.saturating_mul(count as u64))
    }
}

impl Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_micros(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl FromStr for Usd {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let amount = text.trim().trim_start_matches('$');
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let is_amount = amount.bytes().any(|byte| byte.is_ascii_digit())
            && !amount.contains('+')
            && fraction.trim_end_matches('0').len() <= 6;
        let micros = format!("{whole}{:0<6}", fraction.trim_end_matches('0')).parse();
        micros.ok().filter(|_| is_amount).map(Self::from_micros).ok_or_else(|| {
            Error(format!(
                "{text:?} is not an amount of dollars: write it like 0.40, with up to six decimals"
            ))
        })
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:06}", self.0 % MICROS_A_DOLLAR);
        write!(
            f,
            "{}.{:0<2}",
            self.0 / MICROS_A_DOLLAR,
            fraction.trim_end_matches('0')
        )
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Usd;

    #[test]
    fn amounts_are_exact_or_refused() {
        for (text, shown) in [
            ("0.4", "0.40"),
            ("$12", "12.00"),
            (".012500000", "0.0125"),
            ("0", "0.00"),
        ] {
            assert_eq!(text.parse::<Usd>().unwrap().to_string(), shown);
        }
        for text in [
            "",
            ".",
            "-1",
            "+1",
            "1,50",
            "1e3",
            "0.0000001",
            "1.2.3",
            ".+5",
            "NaN",
        ] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
        let most = Usd::from_micros(u64::MAX);
        assert_eq!(most + most.times(3), most);
    }
}
