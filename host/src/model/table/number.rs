//! Numbers with either decimal mark, and with or without marks between the thousands.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    Point,
    Comma,
}

/// The decimal mark of each cell that can be read in only one way.
pub fn shown_by<'a>(cells: impl Iterator<Item = &'a String>) -> impl Iterator<Item = Mark> {
    cells.filter(|cell| cell.contains(['.', ','])).filter_map(|cell| match readings(cell) {
        (Some(_), None) => Some(Mark::Point),
        (None, Some(_)) => Some(Mark::Comma),
        _ => None,
    })
}

/// An error completes a sentence that begins with the text.
pub fn parse(text: &str, mark: Option<Mark>) -> Result<f64, &'static str> {
    match (readings(text), mark) {
        ((None, None), _) => Err("is not a number; write digits only, with no unit"),
        ((Some(number), _), Some(Mark::Point)) | ((_, Some(number)), Some(Mark::Comma)) => Ok(number),
        (_, Some(_)) => Err("does not have the decimal mark of the other numbers"),
        ((Some(one), Some(other)), None) if one != other => {
            Err("may have a decimal mark or a mark between thousands; remove the latter, or add a 0 to the decimals")
        }
        ((Some(number), _) | (_, Some(number)), None) => Ok(number),
    }
}

/// A spreadsheet saves a price as it shows it: `$0.384`, or `0,384 €`.
pub fn without_currency(text: &str) -> &str {
    text.trim_matches(['$', '€', '£', '¥', '₹']).trim()
}

/// With a decimal point, and with a decimal comma.
fn readings(text: &str) -> (Option<f64>, Option<f64>) {
    let text = without_currency(text);
    (read(text, '.', ','), read(text, ',', '.'))
}

fn read(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}', '\'']);
    let mut plain = groups.next()?.to_owned();
    let leading = plain.trim_start_matches(['-', '+']);
    let may_lead = (1..=3).contains(&leading.len()) && !leading.starts_with('0');
    for group in groups {
        (may_lead && group.len() == 3 && group.bytes().all(|digit| digit.is_ascii_digit())).then_some(())?;
        plain += group;
    }
    if !fraction.is_empty() {
        plain = format!("{plain}.{fraction}");
    }
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}
