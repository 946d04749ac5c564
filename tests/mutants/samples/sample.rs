use std::collections::HashMap;

pub fn mean(xs: &[i32]) -> Result<i32, String> {
    if xs.is_empty() {
        return Err("no values".to_string());
    }
    let mut total = 0;
    for x in xs {
        total += x;
    }
    Ok(total / xs.len() as i32)
}

pub fn label(pair: (u8, [u8; 2]), names: &HashMap<u8, String>) -> String {
    let mut out = Vec::new();
    if let Some(name) = names.get(&pair.0) {
        out.push(name.clone());
    }
    if pair.0 < 255 && out.is_empty() {
        return "none".to_string();
    }
    out.join("-")
}

#[cfg(test)]
mod tests {
    #[test]
    fn means() {
        let expected = 40 + 2;
        assert_eq!(super::mean(&[42]), Ok(expected));
    }
}
