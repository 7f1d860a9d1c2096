//! Rules out, by a plain search, that the rest of a page has anything to add. It may see a tag where there is
//! none, as in a script, but never misses one.

use memchr::{memchr, memchr_iter, memmem};

use super::fields::Fields;

pub(super) fn starts_with_ignoring_case(bytes: &[u8], prefix: &[u8]) -> bool {
    bytes.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Where the first tag that could change `fields` starts.
pub(super) fn next_candidate(html: &[u8], fields: &Fields) -> Option<usize> {
    memchr_iter(b'<', html).find(|&at| {
        let tag = &html[at + 1..];
        let is = |name: &[u8]| starts_with_ignoring_case(tag, name);
        match tag.first() {
            Some(b'm' | b'M') => is(b"meta") && could_matter(tag, fields),
            Some(b't' | b'T') => fields.title.is_none() && is(b"title"),
            Some(b'h' | b'H') => (is(b"h1") && fields.wants_heading()) || (fields.lang.is_none() && is(b"html")),
            _ => false,
        }
    })
}

fn could_matter(meta: &[u8], fields: &Fields) -> bool {
    let Some(end) = memchr(b'>', meta.get(..1024).unwrap_or(meta)) else { return true };
    let tag = meta[..end].to_ascii_lowercase();
    let has = |word: &str| memmem::find(&tag, word.as_bytes()).is_some();
    // The first `>` surely ends the tag only if every quotation mark before it opens or closes a value.
    let mut unquoted = tag.rsplit(|&b| b == b'"').step_by(2);
    let surely_ended = memchr_iter(b'"', &tag).count() % 2 == 0
        && unquoted.next().is_some_and(|last| !last.contains(&b'\''))
        && unquoted.all(|part| part.ends_with(b"=") && !part.contains(&b'\'') && memchr_iter(b'=', part).count() == 1);
    !surely_ended
        || ["robots", "refresh", "&#", &fields.token].into_iter().any(has)
        || (fields.description.is_none() && has("description"))
        || (fields.wants_charset() && has("charset"))
}

/// Whether `data-nosnippet` could be anywhere in the page, in any letter case.
pub(super) fn may_hide_snippets(html: &[u8]) -> bool {
    ["-nos", "-noS", "-nO", "-No", "-NO"]
        .iter()
        .any(|start| memmem::find_iter(html, start).any(|at| starts_with_ignoring_case(&html[at..], b"-nosnippet")))
}
