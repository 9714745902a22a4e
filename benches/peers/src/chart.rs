//! The README's chart.

/// Longer bars are cut off here, so that the others can be told apart.
const LONGEST: f64 = 6.0;

/// An SVG of each contender's time, as a multiple of ours.
pub fn draw(mut bars: Vec<(&str, f64)>) -> String {
    bars.sort_by(|left, right| left.1.total_cmp(&right.1));
    let height = 50 + 26 * bars.len();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{height}" font-family="sans-serif" font-size="14">
<rect width="680" height="{height}" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Time for one shuffled MNIST epoch, as a multiple of ndbatch's (less is better)</text>
"##
    );
    for (row, (name, ratio)) in bars.into_iter().enumerate() {
        let (top, width) = (40 + 26 * row, (64.0 * ratio.min(LONGEST)) as usize);
        let (base, end) = (top + 15, 192 + width);
        let fill = if name == "ndbatch" { "#d9480f" } else { "#868e96" };
        let cut = if ratio > LONGEST { " (cut off)" } else { "" };
        svg += &format!(
            r#"<text x="176" y="{base}" text-anchor="end">{name}</text><rect x="184" y="{top}" width="{width}" height="20" fill="{fill}"/><text x="{end}" y="{base}">{ratio:.2}{cut}</text>
"#
        );
    }
    svg + "</svg>\n"
}
