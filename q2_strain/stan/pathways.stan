// One species' pathway model. The published model has no sample effects, no shift in `fixed`,
// and one residual SD for all pathways.
data {
  int<lower=1> n_values;
  int<lower=1> n_samples;
  int<lower=1> n_pathways;
  vector[n_values] y;  // centred log10 pathway abundance
  array[n_values] int<lower=1, upper=n_samples> sample_of;
  array[n_values] int<lower=1, upper=n_pathways> pathway_of;
  int<lower=2> n_fixed;
  matrix[n_samples, n_fixed] fixed;  // intercept, centred log10 species abundance, others
  int<lower=2> n_varying;
  matrix[n_samples, n_varying] varying;  // intercept, case, others
  int<lower=2> n_terms;
  array[n_varying] int<lower=1, upper=n_terms> term_of;  // columns of a term share an SD
  int<lower=0, upper=1> sample_effect;
  real<lower=0> shrinkage_rate;
  real<lower=0> min_sigma;
  real<lower=0> noise_df;
  real<lower=0> shift_scale;
}
transformed data {
  matrix[n_values, n_varying] varying_by_value = varying[sample_of];
}
parameters {
  vector[n_fixed] beta;
  real<lower=min_sigma> sigma;
  vector<lower=0>[sample_effect] sd_sample;
  vector<lower=0>[n_terms] sd_term;
  vector[sample_effect * n_samples] z_sample;
  matrix[n_pathways, n_varying] z_pathway;
  vector<lower=0>[sample_effect * n_pathways] precision;
}
transformed parameters {
  vector[n_pathways] residual_sd = sample_effect ? inv_sqrt(precision)
                                   : rep_vector(sigma, n_pathways);
}
model {
  vector[n_samples] by_sample = fixed * beta;
  if (sample_effect) {
    by_sample += sd_sample[1] * z_sample;
  }
  matrix[n_pathways, n_varying] by_pathway = diag_post_multiply(z_pathway, sd_term[term_of]);
  y ~ normal(by_sample[sample_of] + rows_dot_product(varying_by_value, by_pathway[pathway_of]),
             residual_sd[pathway_of]);

  beta[1] ~ student_t(3, 0, 2.5);
  beta[2] ~ normal(1, 1);
  if (sample_effect) {
    beta[3] ~ cauchy(0, shift_scale);
  }
  tail(beta, n_fixed - 2 - sample_effect) ~ std_normal();
  sigma ~ student_t(3, 0, 2.5);
  precision ~ gamma(noise_df / 2, noise_df / 2 * square(sigma));
  sd_sample ~ student_t(5, 0, 2.5);
  sd_term[1] ~ student_t(5, 0, 2.5);
  sd_term[2] ~ exponential(shrinkage_rate);
  tail(sd_term, n_terms - 2) ~ student_t(5, 0, 2.5);
  z_sample ~ std_normal();
  to_vector(z_pathway) ~ std_normal();
}
generated quantities {
  vector[1 + sample_effect + n_terms] scales = append_row(sigma, append_row(sd_sample, sd_term));
  vector[n_pathways] pathway_intercept = sd_term[1] * z_pathway[ : , 1];
  vector[n_pathways] effect = sd_term[2] * z_pathway[ : , 2];
}
