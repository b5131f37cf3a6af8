use std::fmt;

/// Why a key or a piece of JSON was refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The key is empty or all white space.
    BlankKey,
    /// The key starts or ends with a space.
    PaddedKey,
    /// The key has this many characters, which is more than 255.
    LongKey(usize),
    /// The key holds this character, which is not printable ASCII.
    UnprintableKey(char),
    /// The prefix or namespace is empty or all white space.
    BlankNamespace,
    /// This number cannot be kept exact.
    InexactNumber(String),
    /// Arrays and objects nest deeper than 64.
    TooDeep,
    /// The text is not JSON, or would not be read exactly.
    #[non_exhaustive]
    Json {
        /// The line of the fault, from 1.
        line: usize,
        /// What is wrong there.
        message: String,
    },
}

impl Error {
    /// The line at fault, from 1, for an error of [`parse_json`](crate::parse_json).
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::Json { line, .. } => Some(*line),
            _ => None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BlankKey => f.write_str(
                "the key is blank: the service takes that as no key, and charges a retry again",
            ),
            Self::PaddedKey => {
                f.write_str("the key starts or ends with a space, which the service would trim")
            }
            Self::LongKey(length) => {
                write!(f, "the key has {length} characters, and the limit is 255")
            }
            Self::UnprintableKey(character) => write!(
                f,
                "the key holds U+{:04X}, which is not printable ASCII",
                u32::from(*character)
            ),
            Self::BlankNamespace => f.write_str("the prefix or namespace is blank"),
            Self::InexactNumber(number) => write!(
                f,
                "the number {number} cannot be kept exact in 64 bits: write it as text, in quotes"
            ),
            Self::TooDeep => write!(f, "JSON nests past the limit of {}", crate::NESTING_MAX),
            Self::Json { message, .. } => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
