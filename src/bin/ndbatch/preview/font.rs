//! A dot font with just the characters that numbers are written in.

pub const HEIGHT: usize = 7;

/// Five dots, and the space after them.
const ADVANCE: usize = 6;

const CHARACTERS: &str = "0123456789-.…Naefin";

#[rustfmt::skip]
const ROWS: [&str; HEIGHT] = [
    " ###    #    ###   ###     #  #####   ##  #####  ###   ###                    #   #               ##    #        ",
    "#   #  ##   #   # #   #   ##  #      #        # #   # #   #                   ##  #              #               ",
    "#  ##   #       #     #  # #  ####  #        #  #   # #   #                   ##  #  ###   ###   #     ##   #### ",
    "# # #   #      #    ##  #  #      # ####    #    ###   ####  ####             # # #     # #   # ###     #   #   #",
    "##  #   #     #       # #####     # #   #  #    #   #     #                   #  ##  #### #####  #      #   #   #",
    "#   #   #    #    #   #    #  #   # #   #  #    #   #    #         ##         #  ## #   # #      #      #   #   #",
    " ###   ###  #####  ###     #   ###   ###   #     ###   ##          ##   # # # #   #  ####  ###   #     ###  #   #",
];

pub fn width(text: &str) -> usize {
    (text.chars().count() * ADVANCE).saturating_sub(1)
}

/// The column and the row of each dot. Other characters are left blank.
pub fn dots(text: &str) -> Vec<(usize, usize)> {
    let mut dots = Vec::new();
    for (at, character) in text.chars().enumerate() {
        let Some(glyph) = CHARACTERS.chars().position(|it| it == character) else { continue };
        for (y, row) in ROWS.iter().enumerate() {
            let inked = row[glyph * ADVANCE..][..ADVANCE - 1].match_indices('#');
            dots.extend(inked.map(|(x, _)| (at * ADVANCE + x, y)));
        }
    }
    dots
}
