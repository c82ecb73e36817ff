//! A small dense linear program: the most `gains · x` with every row's `row · x <= 1` and `0 <= x <= limits`.
//!
//! Its answers only guide the search, so they need not be exact, and it gives up rather than take long.

const TOLERANCE: f64 = 1e-10;
const MOST_TICKS: usize = 1_500_000;

pub struct Solution {
    pub amounts: Vec<f64>,
    /// The dual value of each row. None is negative.
    pub rates: Vec<f64>,
    pub ticks: usize,
}

#[derive(Clone, Copy)]
struct Variable {
    /// The amounts come first, and then each row's slack.
    index: usize,
    limit: f64,
    /// Whether it is measured down from its limit.
    is_flipped: bool,
}

/// `cells` holds the rows, one after another.
pub fn maximise(gains: &[f64], limits: &[f64], mut cells: Vec<f64>) -> Solution {
    let width = gains.len();
    let height = cells.len().checked_div(width).unwrap_or(0);
    let variable = |index, limit| Variable { index, limit, is_flipped: false };
    let mut free: Vec<_> = limits.iter().enumerate().map(|(index, &limit)| variable(index, limit)).collect();
    let mut basic: Vec<_> = (0..height).map(|row| variable(width + row, f64::INFINITY)).collect();
    let mut levels = vec![1.0; height + 1];
    let scale = gains.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    cells.extend(gains.iter().map(|gain| -gain / scale));
    let mut pivot_row = vec![0.0; width];

    let mut ticks = 300 + 2 * cells.len();
    while ticks < MOST_TICKS {
        let costs = cells[height * width..].iter().enumerate();
        let cheapest =
            costs.fold((None, -TOLERANCE), |best, (at, &cost)| if cost < best.1 { (Some(at), cost) } else { best });
        let Some(entering) = cheapest.0 else { break };
        ticks += 30 + 2 * width + 6 * height;

        let (mut step, mut leaving) = (free[entering].limit, None);
        for row in 0..height {
            let cell = cells[row * width + entering];
            let reach = if cell > 0.0 { levels[row] } else { basic[row].limit - levels[row] } / cell.abs();
            if cell.abs() > TOLERANCE && reach < step {
                (step, leaving) = (reach, Some(row));
            }
        }
        if step.is_infinite() {
            break;
        }
        for (level, row) in levels.iter_mut().zip(cells.chunks(width)) {
            *level -= step * row[entering];
        }
        let Some(leaving) = leaving else {
            cells.chunks_mut(width).for_each(|row| row[entering] = -row[entering]);
            free[entering].is_flipped ^= true;
            continue;
        };

        let pivot = cells[leaving * width + entering];
        pivot_row.iter_mut().zip(&cells[leaving * width..]).for_each(|(new, old)| *new = old / pivot);
        pivot_row[entering] = 1.0 / pivot.abs();
        basic[leaving].is_flipped ^= pivot < 0.0;
        for row in cells.chunks_mut(width) {
            let factor = std::mem::take(&mut row[entering]);
            row.iter_mut().zip(&pivot_row).for_each(|(cell, pivot)| *cell -= factor * pivot);
        }
        cells[leaving * width..][..width].copy_from_slice(&pivot_row);
        levels[leaving] = step;
        std::mem::swap(&mut basic[leaving], &mut free[entering]);
        ticks += cells.len() + 4 * height;
    }

    let (mut amounts, mut rates) = (vec![0.0; width], vec![0.0; height]);
    for (variable, level) in basic.iter().zip(levels).chain(free.iter().map(|variable| (variable, 0.0))) {
        if let Some(amount) = amounts.get_mut(variable.index) {
            *amount = if variable.is_flipped { variable.limit - level } else { level }.max(0.0);
        }
    }
    for (variable, cost) in free.iter().zip(&cells[height * width..]) {
        if let Some(row) = variable.index.checked_sub(width) {
            rates[row] = cost.max(0.0) * scale;
        }
    }
    Solution { amounts, rates, ticks }
}
