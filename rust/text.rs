//! Numbers to and from text in bulk. What a file means is decided in Python.

use ndarray::{Array2, ArrayView2};

/// Rows of plain numbers, or `None` if any cell needs a closer look.
///
/// Without a `separator`, runs of white space separate. Without `columns`, all cells are read, and
/// every row must have as many.
pub fn parse_rows<'a>(
    rows: impl ExactSizeIterator<Item = &'a str>,
    separator: Option<char>,
    columns: Option<&[usize]>,
) -> Option<Array2<f64>> {
    let count = rows.len();
    let (mut values, mut cells, mut width) = (Vec::new(), Vec::new(), columns.map(<[_]>::len));
    for row in rows {
        cells.clear();
        match separator {
            Some(separator) => cells.extend(row.split([separator])),
            None => cells.extend(row.split_ascii_whitespace()),
        }
        if columns.is_none() && *width.get_or_insert(cells.len()) != cells.len() {
            return None;
        }
        for place in 0..width? {
            let cell = cells.get(columns.map_or(place, |columns| columns[place]))?;
            values.push(cell.trim_ascii().parse().ok().filter(|value: &f64| !value.is_infinite())?);
        }
    }
    Array2::from_shape_vec((count, width?), values).ok()
}

/// Each row's numbers between the `pieces`, with the fewest digits that read back to the same bits.
pub fn spell_rows(rows: ArrayView2<f64>, pieces: &[&str]) -> Vec<String> {
    let mut digits = ryu::Buffer::new();
    let mut spell = |row: ndarray::ArrayView1<f64>| {
        let mut text = String::with_capacity(24 * pieces.len());
        for (index, piece) in pieces.iter().enumerate() {
            text.push_str(piece);
            text.extend(
                row.get(index)
                    .map(|&value| if value.is_nan() { "nan" } else { digits.format(value) }),
            );
        }
        text
    };
    rows.outer_iter().map(&mut spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn numbers_come_back_to_the_bit() {
        let rows = array![[0.1 + 0.2, -1e-300], [290.0, f64::MAX]];
        let text = spell_rows(rows.view(), &["é;", "; ", "\n"]);
        assert_eq!(
            parse_rows(text.iter().map(String::as_str), Some(';'), Some(&[1, 2])),
            Some(rows)
        );
    }

    #[test]
    fn odd_rows_are_left_to_the_caller() {
        for odd in ["3", "3 4 5", "3 NA", "3 1e999", "3 1_0"] {
            assert_eq!(parse_rows(["1. 2E-002", odd].into_iter(), None, None), None);
        }
    }
}
