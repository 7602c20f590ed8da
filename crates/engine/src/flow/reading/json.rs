//! Reads JSON, JSON lines and Python reprs in one forgiving pass. Whatever is not structure is read as prose.

use wide::u8x16;

use super::Reader;
use super::fields::Field;
use crate::flow::marks::Marks;
use crate::flow::origin::Visibility;
use crate::flow::text::encoded::unescape;
use crate::flow::text::sixteen;

/// The nesting up to which a list remembers its key.
const LEVELS: usize = 32;

/// Where the first line that opens an object or a list starts.
pub fn start(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let indent = bytes.len() - bytes.trim_ascii_start().len();
    memchr::memchr2_iter(b'{', b'[', bytes).find(|&at| (at == indent || bytes[at - 1] == b'\n') && opens(&bytes[at..]))
}

/// What `text` says, if a server wrote all of it as one JSON string.
pub fn whole_string(text: &str) -> Option<String> {
    let inside = text.strip_prefix('"')?.strip_suffix('"')?;
    let (quoted, mut plain) = (Quoted::at(inside.as_bytes(), b'"'), String::new());
    (quoted.escaped && quoted.length == inside.len()).then(|| {
        unescape(inside, &mut plain);
        plain
    })
}

fn opens(text: &[u8]) -> bool {
    let [b'{' | b'[', inside @ ..] = text else { return false };
    let inside = inside.trim_ascii_start();
    // `[Contact(name=…` is a repr, and `[FILE] notes.txt` is not.
    let name = inside.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    matches!(&inside[name..], [b'(', ..]) || (name == 0 && matches!(inside, [b'"' | b'\'' | b'{' | b'[', ..]))
}

/// The open objects and lists.
struct Nesting {
    depth: usize,
    /// For each level, whether it is a list, and the field that it fills.
    levels: [(bool, Field); LEVELS],
    /// The depth of the object that is the current record.
    record: Option<usize>,
}

impl Nesting {
    fn innermost(&self) -> (bool, Field) {
        self.levels[self.depth.min(LEVELS - 1)]
    }
}

impl Reader {
    /// Reads the values at the start of `text`, and returns the text after them.
    pub(super) fn json<'a>(&mut self, text: &'a str) -> &'a str {
        let bytes = text.as_bytes();
        let mut nesting = Nesting { depth: 0, levels: [(false, Field::Plain); LEVELS], record: None };
        let (mut at, mut field, mut scratch) = (0, Field::Plain, String::new());
        // After `"type": "text"` comes a whole result that a server wrapped twice.
        let mut is_text_block = false;
        // Mail headers and the fields of a vault come as `{"name": "From", "value": …}`.
        let (mut is_name, mut named) = (false, Field::Plain);
        while let Some(&byte) = bytes.get(at) {
            at += 1;
            match byte {
                b' ' | b'\n' | b'\r' | b'\t' | b':' | b'=' => {}
                b',' => {
                    field = nesting.innermost().1;
                    at += usize::from(bytes.get(at) == Some(&b' '));
                }
                b'{' | b'[' | b'(' => field = self.open(&mut nesting, byte == b'[', field),
                b'}' | b']' | b')' => {
                    named = Field::Plain;
                    nesting.record = nesting.record.filter(|&depth| depth < nesting.depth);
                    nesting.depth = nesting.depth.saturating_sub(1);
                    if nesting.depth == 0 && !opens(bytes[at..].trim_ascii_start()) {
                        break;
                    }
                }
                b'"' | b'\'' => {
                    let Quoted { length, escaped, spaced } = Quoted::at(&bytes[at..], byte);
                    let mut value = &text[at..at + length];
                    at = (at + length + 1).min(bytes.len());
                    if escaped {
                        scratch.clear();
                        unescape(value, &mut scratch);
                        value = &scratch;
                    }
                    if bytes.get(at) == Some(&b':') {
                        field = self.key(value, spaced | escaped, &nesting);
                        is_name = self.is_small() && matches!(value, "name" | "label");
                        if named != Field::Plain && value == "value" {
                            field = named;
                        }
                        at += 1 + usize::from(bytes.get(at + 1) == Some(&b' '));
                    } else if field == Field::Text && std::mem::take(&mut is_text_block) && start(value) == Some(0) {
                        self.nested(value, Self::text);
                    } else {
                        is_text_block = value == "text";
                        if std::mem::take(&mut is_name) && !spaced {
                            named = Some(Field::of(value)).filter(Field::is_header).unwrap_or_default();
                        }
                        self.note_visibility(field, value, &nesting);
                        self.field(field, value, spaced | escaped);
                    }
                }
                _ => {
                    let length = bytes[at..].iter().take_while(|&&byte| !ENDS_BARE[usize::from(byte)]).count();
                    let value = text[at - 1..at + length].trim_ascii_end();
                    at += length;
                    match bytes.get(at) {
                        Some(b'=') => field = self.key(value, value.contains(' '), &nesting),
                        _ if byte.is_ascii_digit() && value.bytes().all(|byte| byte != b' ') => {
                            self.short_field(field, value)
                        }
                        _ if field == Field::Visibility => self.note_visibility(field, value, &nesting),
                        _ if matches!(value, "true" | "false" | "null" | "True" | "False" | "None") => {}
                        _ => {
                            self.caption(value);
                            self.sentences(value);
                        }
                    }
                }
            }
        }
        &text[at..]
    }

    /// Opens a list or an object that fills `field`, and returns the field of its first value.
    fn open(&mut self, nesting: &mut Nesting, is_list: bool, field: Field) -> Field {
        let in_list = nesting.innermost().0;
        if !is_list && (nesting.depth == 0 || (in_list && nesting.record.is_none())) {
            self.start_record();
            nesting.record = in_list.then_some(nesting.depth + 1);
        }
        nesting.depth += 1;
        nesting.levels[nesting.depth.min(LEVELS - 1)] = (is_list, field);
        field
    }

    /// Reads a key, and returns the field of its value.
    #[inline]
    fn key(&mut self, key: &str, spaced: bool, nesting: &Nesting) -> Field {
        // Maps keyed by an address, an id or a name record those too.
        if spaced || key.bytes().any(|byte| byte < b'_') {
            self.field(if key.contains('@') { Field::Party } else { Field::Plain }, key, spaced);
        }
        match (self.keys.field(key), nesting.innermost().1) {
            // The address inside `"from": {…}` is still the author's.
            (Field::Plain | Field::Party, Field::Author) => Field::Author,
            (Field::Personal, outer @ (Field::Author | Field::Party)) if key == "address" => outer,
            (field, _) => field,
        }
    }

    /// Notes what a resource says of itself at the top level, where no visitor can write.
    #[inline]
    fn note_visibility(&mut self, field: Field, value: &str, nesting: &Nesting) {
        if field != Field::Visibility || nesting.depth != 1 || self.depth != 0 || self.label.is_document {
            return;
        }
        self.label.visibility = match (self.label.visibility, value) {
            (Visibility::Unknown, "true" | "True" | "private" | "PRIVATE") => Visibility::Private,
            (Visibility::Unknown, "false" | "False" | "public" | "PUBLIC") => Visibility::Public,
            (known, _) => known,
        };
        self.word(value, Marks::FIELD);
    }
}

const ENDS_BARE: [bool; 256] = {
    let (mut set, signs, mut index) = ([false; 256], b",=()[]{}\"'\n", 0);
    while index < signs.len() {
        set[signs[index] as usize] = true;
        index += 1;
    }
    set
};

/// The inside of a string.
struct Quoted {
    length: usize,
    escaped: bool,
    /// It holds white space or more than ASCII.
    spaced: bool,
}

impl Quoted {
    /// Measures the string that starts `text` and ends with `quote`, or with the text.
    #[inline(always)]
    fn at(text: &[u8], quote: u8) -> Self {
        let (mut at, mut escaped, mut spaces) = (0, false, 0);
        while at < text.len() {
            let chunk = sixteen(&text[at..], quote);
            let stops = (chunk.simd_eq(u8x16::splat(quote)) | chunk.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
            let before_stop = stops.wrapping_sub(1) & !stops;
            spaces |= (chunk.simd_le(u8x16::splat(b' ')) | chunk).to_bitmask() & before_stop;
            if stops == 0 {
                at += 16;
                continue;
            }
            at += stops.trailing_zeros() as usize;
            if text.get(at) != Some(&b'\\') {
                break;
            }
            (at, escaped) = (at + 2, true);
        }
        Self { length: at.min(text.len()), escaped, spaced: spaces != 0 }
    }
}
