//! The signs and letters that may stand beside an amount.

/// Three capitals alone will not do: `5 MIO` is not 5.
const CURRENCY_CODES: &str = "AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN \
    BWP BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP GEL GHS GIP GMD GNF \
    GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KRW KWD KYD KZT LAK LBP LKR LRD LSL \
    LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG \
    QAR RMB RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS \
    UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XOF XPF YER ZAR ZMW";
const CURRENCY_SIGNS: &str = "$ € £ ¥ ￥ ₹ ₩ ₽ ₺ ₪ ₫ ₴ ₦ ₱ ฿ 円 元 원 R$ US$ A$ AU$ C$ CA$ NZ$ HK$ S$ MX$ NT$ \
    kr kr. Kr Kr. zł Kč Ft lei Fr. Rs Rs. Rp RM TL руб руб. грн eur usd gbp Euro euro";

/// Those that came later: see [`Currencies::Common`].
const FURTHER_CODES: &str = "CNH KPW SLL SVC VED VEF XCG ZWG ZWL NIS NTD CFA FCFA";
const FURTHER_WORDS: &str = "s/ s/. b/. bs bs. bs.s gs gs. ksh tsh ush shs tk tk. rs rs. rp rp. rm php dh dhs sr qr kd bd le \
    zl kc kn km ft lek lekë leu lei din din. fr fr. sfr sfr. kr kr. dkr nkr skr tl euro euros eur. dollar dollars yen won \
    лв лв. ден ден. дин дин. р р. руб руб. грн грн. тг тг. сом сум so'm đ vnđ บาท រៀល ကျပ် रु रु. रू ரூ රු ש\"ח ש״ח \
    د.إ ر.س ر.ق د.ك د.ب ر.ع ج.م د.أ د.م د.م. د.ت د.ج ل.ل ريال درهم دينار جنيه تومان ریال 圓 圆 块";
/// Before an amount these are currencies, as in `R 199`. Behind it they are units or thousands.
const LETTERS: &str = "R Q L K P N";
/// In small letters these codes are more likely words or units, as in `5 kgs`.
const EVERYDAY_WORDS: &str = "all bam bob cop cup gel kgs mad mop pen rub sos top try";
/// Between an amount and a sign these multiply, as in `5 M€`.
const MULTIPLES: &str = "K M B T G MM MN BN MD MIO MRD MLN MLD MIL TSD";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Currencies {
    /// Frozen. Whether a text *looks* like a number decides how it is compared, so with one more
    /// currency here `where` could keep other rows.
    Common,
    /// For a text that is *said* to be a number, where one more only turns a refusal into a value.
    Any,
}

impl Currencies {
    /// `word` is all that stands on one side of the digits, but for the minus.
    pub(super) fn has(self, word: &str, is_before: bool) -> bool {
        word.is_empty()
            || is_in(CURRENCY_SIGNS, word)
            || is_in(CURRENCY_CODES, word)
            || (self == Self::Any && is_any(word, is_before))
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_any(word: &str, is_before: bool) -> bool {
    // Amounts in Arabic and Hebrew come with marks of direction.
    let word = word.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{200E}' | '\u{200F}' | '\u{61C}')
    });
    let (upper, lower) = (word.to_uppercase(), word.to_lowercase());
    if let Some((left, right)) = word.split_once(is_sign) {
        // A country's letters or a code may go with the sign: `C $`, `$U`, `$ CAD`.
        let letters = [left.trim(), right.trim()].concat();
        let multiplies = !is_before && is_in(MULTIPLES, &letters.to_uppercase());
        let is_country =
            letters.len() <= 3 && letters.bytes().all(|byte| byte.is_ascii_alphabetic());
        return is_country && !multiplies && (is_before || letters == letters.to_uppercase());
    }
    let is_code = is_in(CURRENCY_CODES, &upper) || is_in(FURTHER_CODES, &upper);
    word.is_empty()
        || (is_code && (word == upper || !is_in(EVERYDAY_WORDS, &lower)))
        // `5 km` and `6 ft` are lengths.
        || (is_in(FURTHER_WORDS, &lower) && !matches!(word, "km" | "Km" | "ft" | "FT" | "kN"))
        || (is_before && is_in(LETTERS, word))
}

/// Unicode's currency symbols, but for those of cents and the like: `50¢` is not 50.
fn is_sign(c: char) -> bool {
    matches!(
        c,
        '$' | '£'
            | '¤'
            | '¥'
            | '֏'
            | '؋'
            | '৳'
            | '૱'
            | '௹'
            | '฿'
            | '៛'
            | '﷼'
            | '﹩'
            | '￡'
            | '￥'
            | '￦'
            | '\u{20A0}'..='\u{20C1}'
    ) && !matches!(c, '₥' | '₰')
}
