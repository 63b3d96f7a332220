kernels:
  histogram:
    description: How often each grey level occurs.
    inputs: {src: uchar}
    outputs: {counts: {type: uint, size: 256}}
    compute: counts[src] += 1;

  equalisation:
    description: The table that makes a histogram flat. Apply it with `lookup`.
    inputs: {counts: uint}
    outputs: {table: uchar}
    compute: |
      long so_far = row_prefix_sum(counts), all = row_sum(counts);
      long darkest = row_min(counts ? so_far : all);
      table = saturate(all == darkest ? x : (so_far - darkest) * (255.0f / (all - darkest)));

  integral:
    description: The sum of the pixels up to and including this column and row, modulo 2^32.
    inputs: {src: uchar}
    outputs: {dst: uint}
    compute: dst = column_prefix_sum(row_prefix_sum(src));

  mean_and_deviation:
    description: The mean of a grey image, and its standard deviation.
    inputs: {src: uchar}
    outputs: {mean: {type: float, axes: []}, deviation: {type: float, axes: []}}
    compute: |
      // Squares are counted from a whole number near the mean, since floats would lose their difference.
      long count = width * height, sum = total_sum(src), near = (sum + count / 2) / count;
      long squares = total_sum(src * src) - near * (2 * sum - near * count);
      float rest = (float)(sum - near * count) / count;
      mean = near + rest;
      deviation = sqrt((float)squares / count - rest * rest);
