//! Keeps text from a site or a user as text.

use std::borrow::Cow;

/// Drops the characters that a terminal would obey: controls, and the marks that reorder a line.
///
/// ```
/// assert_eq!(lycos::text::printable("A\x1b[2J\u{202e}B"), "A[2JB");
/// ```
pub fn printable(text: &str) -> Cow<'_, str> {
    let obeyed = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.contains(obeyed) { text.replace(obeyed, "").into() } else { text.into() }
}

/// Printable text of at most `limit` characters, for quoting in a message.
pub fn excerpt(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}
