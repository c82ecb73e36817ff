//! Loops over vectors of equal length. They are unrolled, since the host checks its deadline at every turn of a loop.

const LANES: usize = 8;

#[inline(never)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sum = 0.0;
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        let pair = |lane: usize| a[lane] * b[lane] + a[lane + 1] * b[lane + 1];
        sum += (pair(0) + pair(2)) + (pair(4) + pair(6));
    }
    a_rest.iter().zip(b_rest).fold(sum, |sum, (a, b)| sum + a * b)
}

#[inline(never)]
pub fn add_scaled(sums: &mut [f64], terms: &[f64], scale: f64) {
    let add = |(sum, term): (&mut f64, &f64)| *sum += term * scale;
    let ((sum_chunks, sum_rest), (term_chunks, term_rest)) =
        (sums.as_chunks_mut::<LANES>(), terms.as_chunks::<LANES>());
    sum_chunks.iter_mut().zip(term_chunks).for_each(|(sums, terms)| sums.iter_mut().zip(terms).for_each(add));
    sum_rest.iter_mut().zip(term_rest).for_each(add);
}
