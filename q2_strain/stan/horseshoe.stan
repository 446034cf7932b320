// All genes at once under the regularised horseshoe, for a binary or a continuous outcome.
data {
  int<lower=1> n_samples;
  int<lower=1> n_genes;
  int<lower=0> n_covariates;
  matrix[n_samples, n_genes] genes;
  matrix[n_samples, n_covariates] covariates;  // centred
  int<lower=0, upper=1> binary;
  vector[n_samples] outcome;  // 0/1, or standardised
  real<lower=0> global_scale;
}
transformed data {
  // Centred genes leave the sampled intercept nearly independent of their effects.
  row_vector[n_genes] prevalence = rep_row_vector(1.0 / n_samples, n_samples) * genes;
  matrix[n_samples, n_covariates + n_genes] design
      = append_col(covariates, genes - rep_matrix(prevalence, n_samples));
  array[n_samples] int is_case;
  for (i in 1:n_samples) {
    is_case[i] = outcome[i] > 0.5;
  }
}
parameters {
  real centred_intercept;
  vector[n_covariates] coefficient;
  vector[n_genes] unit_effect;
  vector<lower=0>[n_genes] lambda;
  real<lower=0> tau;
  real<lower=0> slab_variance;
  array[1 - binary] real<lower=0> residual_sd;
}
transformed parameters {
  vector[n_genes] effect = unit_effect .* inv_sqrt(inv_square(tau * lambda) + inv(slab_variance));
  real intercept = centred_intercept - prevalence * effect;
  real sigma = binary ? 1 : residual_sd[1];
}
model {
  intercept ~ student_t(3, 0, 2.5);  // a shift of the parameter, so with no Jacobian
  coefficient ~ normal(0, 2);
  unit_effect ~ std_normal();
  lambda ~ cauchy(0, 1);
  tau ~ cauchy(0, global_scale * sigma);
  slab_variance ~ inv_gamma(2, 2);
  residual_sd ~ student_t(3, 0, 2.5);
  if (binary) {
    is_case ~ bernoulli_logit_glm(design, centred_intercept, append_row(coefficient, effect));
  } else {
    outcome ~ normal_id_glm(design, centred_intercept, append_row(coefficient, effect), sigma);
  }
}
generated quantities {
  real slab = sqrt(slab_variance);
}
