//! What can be wrong with a record as a whole.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Sound,
    /// It has a filled cell past the header's last column, or a comma in its text has moved a blank there.
    TooWide,
    RepeatsHeader,
    /// A stray quote has made one cell of several rows.
    SwallowsRows,
    /// A quoted cell ends early at a `\"`.
    EscapedQuote,
    /// The file ends in it, with no line end, and with fewer cells than every other row has.
    CutShort,
    /// It is one of two lines that make up one row.
    Broken,
    /// It is one of the rows that a marketplace's template has above the products.
    Guide,
}

impl Shape {
    /// Those that a results sheet's cells would no longer show, each with its mark there.
    pub const MARKS: [(Self, &str); 6] = [
        (Self::TooWide, "extra"),
        (Self::SwallowsRows, "swallowed"),
        (Self::EscapedQuote, "escaped"),
        (Self::CutShort, "cut"),
        (Self::Broken, "broken"),
        (Self::Guide, "guide"),
    ];

    pub fn mark(self) -> Option<&'static str> {
        Self::MARKS
            .iter()
            .find(|(shape, _)| *shape == self)
            .map(|(_, mark)| *mark)
    }

    pub fn fault(self) -> Option<&'static str> {
        Some(match self {
            Self::Sound => return None,
            Self::TooWide => {
                "the row has more cells than the header has columns: put quotes around a cell that holds the delimiter, or name the extra column"
            }
            Self::RepeatsHeader => "the row repeats the header: delete it",
            Self::SwallowsRows => {
                "a cell opens with a quote, and so has swallowed the rows below it: remove that quote, or set `quotes = \"none\"` under [catalog] if the file quotes no cell. If the cell is right, set `quotes = \"double\"`"
            }
            Self::EscapedQuote => {
                "a quoted cell has a backslash before a quote: set `quotes = \"backslash\"` under [catalog], or write that quote twice instead"
            }
            Self::CutShort => {
                "the file ends inside this row, which has fewer cells than the others: export the catalog again. If the row is whole, add a line end after it"
            }
            Self::Broken => {
                "a line break without quotes has cut a row in two: put quotes around the cell that holds it. If they are two rows, give each all of its cells"
            }
            Self::Guide => {
                "the row is part of Amazon's template, and no product: set `first_row` under [catalog] to the first product's line"
            }
        })
    }
}
