//! Money is whole micro-dollars inside, and decimal text on the wire.

pub(crate) const MICROS_PER_CENT: u64 = 10_000;
pub(crate) const MICROS_PER_USD: u64 = 1_000_000;

/// Nine digits of dollars keep every sum of amounts far from overflow.
pub(crate) fn parse_usd(text: &str) -> Result<u64, String> {
    let (dollars, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let digits = |part: &str, most: usize| {
        (1..=most).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    format!("{dollars}{fraction:0<6}")
        .parse()
        .ok()
        .filter(|_| digits(dollars, 9) && digits(fraction, 6))
        .ok_or_else(|| "must be an amount of dollars below a billion, such as 0.40".to_owned())
}

/// Two decimals, or as many as the amount needs.
pub(crate) fn usd(micros: u64) -> String {
    let fraction = format!("{:06}", micros % MICROS_PER_USD);
    let fraction = fraction.trim_end_matches('0');
    format!("{}.{fraction:0<2}", micros / MICROS_PER_USD)
}
