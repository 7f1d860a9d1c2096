//! Zone files (RFC 1035 §5). The sites are the names that the zone delegates.

use bytes::Bytes;
use domain::base::iana::{Class, Rtype};
use domain::base::name::{Name, ToName};
use domain::zonefile::inplace::{Entry, Zonefile};

use super::cells::Rows;
use super::{ListError, MAX_LINE_BYTES, Row};
use crate::record::Seed;

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|&b| b == b';').next().unwrap_or(line).split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Whether the line starts a record of one of these types, which stands after at most a name, a TTL and a class.
fn has_type(line: &[u8], types: [&str; 2]) -> bool {
    let after_owner = words(line).skip(usize::from(!line.starts_with(b" ") && !line.starts_with(b"\t")));
    let mut from_type = after_owner.skip_while(|word| word[0].is_ascii_digit() || word.eq_ignore_ascii_case(b"in"));
    from_type.next().is_some_and(|word| types.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes())))
}

pub(super) fn is_zone<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> bool {
    lines.any(|line| {
        let is_absolute = words(line).next().is_some_and(|owner| owner.ends_with(b".") || owner == b"@");
        line.starts_with(b"$ORIGIN ") || line.starts_with(b"$TTL ") || (is_absolute && has_type(line, ["soa", "ns"]))
    })
}

/// Hands the parser one entry at a time, since it would otherwise want the whole zone in memory.
#[derive(Default)]
pub(super) struct Zone {
    origin: Option<Name<Bytes>>,
    apex: Option<String>,
    /// The owner of the last record, as written, and whether it has been given as a site.
    owner: Vec<u8>,
    is_given: bool,
    entry: Vec<u8>,
}

impl Zone {
    pub fn next(&mut self, rows: &mut Rows) -> Result<Option<Row>, ListError> {
        while let Some((number, line)) = rows.line()? {
            let Some(first) = words(line).next() else { continue };
            let (is_directive, has_owner) = (line.starts_with(b"$"), line.starts_with(first));
            if has_owner && !is_directive && !first.eq_ignore_ascii_case(&self.owner) {
                (self.owner, self.is_given) = (first.to_vec(), false);
            }
            let is_wanted = is_directive || (!self.is_given && has_type(line, ["soa", "ns"]));
            self.entry.clear();
            self.entry.extend_from_slice(if has_owner { &[] } else { &self.owner });
            let (mut line, mut depth) = (line, 0);
            loop {
                self.entry.extend_from_slice(line);
                self.entry.push(b'\n');
                let code = line.split(|&b| b == b'"').step_by(2).flatten().take_while(|&&b| b != b';');
                depth += code.map(|&b| i32::from(b == b'(') - i32::from(b == b')')).sum::<i32>();
                if depth <= 0 {
                    break;
                }
                let more = rows.line()?.filter(|_| self.entry.len() <= MAX_LINE_BYTES);
                line =
                    more.ok_or_else(|| ListError::Line(number, "a bracket opens here, and none closes it".into()))?.1;
            }
            let site = if is_wanted { self.parse() } else { Ok(None) };
            if let Some(site) =
                site.map_err(|cause| ListError::Line(number, format!("this zone entry cannot be read: {cause}")))?
            {
                return Ok(Some(Row::Seed(Seed { line: Some(number), ..site.into() })));
            }
        }
        Ok(None)
    }

    fn parse(&mut self) -> Result<Option<String>, String> {
        let mut parser = Zonefile::from(&self.entry[..]);
        parser.set_default_class(Class::IN);
        if let Some(origin) = &self.origin {
            parser.set_origin(origin.clone());
        }
        match parser.next_entry().map_err(|error| error.to_string())? {
            Some(Entry::Record(record)) => {
                let name = record.owner().to_name::<Vec<u8>>().to_string().to_ascii_lowercase();
                self.is_given = true;
                if record.rtype() == Rtype::SOA {
                    self.apex = Some(name);
                    return Ok(None);
                }
                Ok(Some(name).filter(|name| Some(name) != self.apex.as_ref() && name.trim_matches('.').contains('.')))
            }
            Some(Entry::Include { .. }) => Err("$INCLUDE is not followed; join the files first".into()),
            None => {
                (self.origin, self.is_given) = (parser.origin().ok(), false);
                Ok(None)
            }
        }
    }
}
