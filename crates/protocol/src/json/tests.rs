use serde_json::{Value, json};

use super::*;

fn read(text: &[u8]) -> Result<Value, JsonError> {
    Document::parse(text, 128).map(|document| document.root().to_value())
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    let pieces = ["a", "word ", "\"", "\\", "\n", "\u{1}", "é", "中", "😀", "/", &"x".repeat(70)];
    (0..rng.usize(..40)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn random_value(rng: &mut fastrand::Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 5 } else { 7 }) {
        0 => [Value::Null, json!(true), json!(false)][rng.usize(..3)].clone(),
        1 => json!(rng.i64(..)),
        2 => json!(rng.f64() * 10f64.powi(rng.i32(-30..30))),
        3 | 4 => json!(random_text(rng)),
        5 => (0..rng.usize(..5)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..5)).map(|_| (random_text(rng), random_value(rng, depth - 1))).collect(),
    }
}

#[test]
fn reads_what_serde_json_writes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let value = random_value(&mut rng, 3);
        assert_eq!(read(value.to_string().as_bytes()).unwrap(), value);
        assert_eq!(read(format!("{value:#}").as_bytes()).unwrap(), value);
    }
}

/// Equal, but for numbers that we keep as text.
fn agree(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::String(text), Value::Number(number)) => text.parse().ok() == number.as_f64(),
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| agree(a, b))
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len() && ours.iter().all(|(key, a)| agree(a, &theirs[key]))
        }
        _ => ours == theirs,
    }
}

#[test]
fn long_numbers_keep_every_digit() {
    let numbers = b"[100000000000000000001, 0.12345678901234567891, 18446744073709551615, 1000000000000000000000]";
    assert_eq!(read(numbers).unwrap(), json!(["100000000000000000001", "0.12345678901234567891", u64::MAX, 1e21]));
}

#[test]
fn agrees_with_serde_json_on_damaged_texts() {
    let mut rng = fastrand::Rng::with_seed(2);
    let damage = b"\"\\{}[],:-+.e0u t\x00\xff";
    for _ in 0..5000 {
        let mut text = random_value(&mut rng, 2).to_string().into_bytes();
        let at = rng.usize(..text.len());
        match rng.u8(..3) {
            0 => text.truncate(at),
            1 => text[at] = damage[rng.usize(..damage.len())],
            _ => drop(text.remove(at)),
        }
        match (read(&text), serde_json::from_slice::<Value>(&text)) {
            (Ok(ours), Ok(theirs)) => assert!(agree(&ours, &theirs), "{ours} but {theirs}"),
            (Err(JsonError::DuplicateKey(_)), _) | (Err(_), Err(_)) => {}
            (Ok(_), Err(error)) if error.to_string().contains("out of range") => {}
            (ours, theirs) => panic!("{ours:?} but {theirs:?} for {}", String::from_utf8_lossy(&text)),
        }
    }
}

#[test]
fn decodes_unicode_escapes_at_every_offset_of_a_block() {
    for padding in 0..130 {
        let prefix = "p".repeat(padding);
        let text = format!(r#""\n{prefix}\ud83d\ude00\u4e2d\ud83d!\\""#);
        assert_eq!(read(text.as_bytes()).unwrap(), json!(format!("\n{prefix}😀中\u{fffd}!\\")));
    }
}

#[test]
fn refuses_repeated_keys_however_they_are_spelled() {
    assert_eq!(read(br#"[{"a":{"k":1,"\u006b":2}}]"#), Err(JsonError::DuplicateKey(13)));
    let many: String = (0..40).map(|index| format!(r#""k{index}":0,"#)).collect();
    assert!(read(format!(r#"{{{many}"last":0}}"#).as_bytes()).is_ok());
    for repeated in ["k3", "k30"] {
        assert!(matches!(read(format!(r#"{{{many}"{repeated}":0}}"#).as_bytes()), Err(JsonError::DuplicateKey(_))));
    }
}

#[test]
fn refuses_deep_nesting_and_carriage_returns() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(read(nested(128).as_bytes()).is_ok());
    assert_eq!(read(nested(100_000).as_bytes()), Err(JsonError::TooDeep(128)));
    assert_eq!(read(b"{\"a\":\r{}}"), Err(JsonError::LineBreak(5)));
}
