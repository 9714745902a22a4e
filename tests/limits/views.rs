//! Views of views.

use crate::limits::{MIB, SLIGHT};

limits! {
    nested_views: TooLarge, "more than 500 views are nested", (4 * MIB, SLIGHT.1) => {
        let dataset = crate::common::numbered(4, 2);
        move || (0..=500).try_fold(dataset, |inner, _| inner.windows(1, 1)?.unbatch())
    };
}
