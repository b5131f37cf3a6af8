//! A card as an SVG.

use super::Card;

const MOST_LETTERS: usize = 28;
/// Leaves a mark that a test in a browser can look for.
const SCRIPT: &str = "<script>document.documentElement.setAttribute('data-script', 'ran')</script>";

pub(super) fn draw(card: &Card<'_>, has_script: bool) -> Vec<u8> {
    let ((width, height), [red, green, blue], label) = (card.size, card.colour, card.label);
    // XML cannot hold some characters at all, even escaped.
    let is_allowed =
        |letter: &char| !letter.is_control() && !('\u{fffe}'..='\u{ffff}').contains(letter);
    let caption: String = card
        .caption
        .chars()
        .filter(is_allowed)
        .take(MOST_LETTERS)
        .collect();
    let caption = caption
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let script = if has_script { SCRIPT } else { "" };
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}">
<rect width="100%" height="100%" fill="rgb({red},{green},{blue})"/>
<g fill="white" font-family="sans-serif" text-anchor="middle">
<text x="50%" y="50%" font-size="16">{caption}</text>
<text x="50%" y="94%" font-size="10">{label}</text>
</g>{script}
</svg>
"#
    )
    .into_bytes()
}
