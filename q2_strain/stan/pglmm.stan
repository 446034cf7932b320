// The phylogenetic GLMM, for a binary or a continuous outcome. With no lineage it is the base model.
// A continuous outcome and all covariates come standardised, which is the scale of the priors.
data {
  int<lower=1> n;
  int<lower=0, upper=1> is_binary;
  vector[n] outcome;
  vector[n] known_offset;
  int<lower=1> n_fixed;
  int<lower=0> n_groups;
  matrix[n, n_fixed + n_groups] design; // the intercept, the covariates, the groups' indicators

  // A tree. Branch b lies above node b; tips come first, and node n_branches + 1 is the root.
  int<lower=0, upper=1> has_lineage;
  int<lower=0> n_branches;
  array[n_branches] int<lower=1, upper=n_branches + 1> parent;
  vector<lower=0>[n_branches] branch_length;
  vector<lower=0>[n] tip_scale; // 1 / sqrt(depth), which gives every tip a variance of 1
  // A dense correlation is a star of its eigenvalues, turned by its eigenvectors.
  int<lower=0, upper=1> is_dense;
  matrix[is_dense * n, is_dense * n] eigenvectors;

  real<lower=0> intercept_scale;
  real<lower=0> coefficient_scale;
  real<lower=0> phylo_scale;
  real<lower=0> resid_scale;
  real<lower=0> group_scale;
  real<lower=0> ratio_shape;
  real<lower=0> ratio_rate; // 0 for no regularisation
}
transformed data {
  vector[n_branches] branch_sd = sqrt(branch_length);
  array[n] int is_case;
  for (i in 1 : n) {
    is_case[i] = outcome[i] > 0.5;
  }
}
parameters {
  vector[n_fixed] fixed;
  vector[n_groups] standard_group;
  vector[n_branches] standard_step;
  // Each of these has one element if the model has that term, and none if not.
  array[has_lineage] real<lower=0> sigma_phylo;
  array[1 - is_binary] real<lower=0> sigma_resid;
  array[n_groups > 0] real<lower=0> sigma_group;
}
transformed parameters {
  vector[n_fixed + n_groups] coefficients = append_row(fixed, sum(sigma_group) * standard_group);
  vector[n] effects = zeros_vector(n);
  if (has_lineage) {
    // Brownian motion, from the root down.
    vector[n_branches + 1] node = append_row(branch_sd .* standard_step, 0);
    for (from_root in 1 : n_branches) {
      int b = n_branches + 1 - from_root;
      node[b] += node[parent[b]];
    }
    effects = sigma_phylo[1] * (is_dense ? eigenvectors * node[1 : n] : tip_scale .* node[1 : n]);
  }
}
model {
  fixed[1] ~ normal(0, intercept_scale);
  fixed[2 : n_fixed] ~ normal(0, coefficient_scale);
  standard_group ~ std_normal();
  standard_step ~ std_normal();
  sigma_group ~ student_t(5, 0, group_scale);

  vector[n] predictor = known_offset + design * coefficients + effects;
  if (is_binary) {
    sigma_phylo ~ normal(0, phylo_scale);
    is_case ~ bernoulli_logit(predictor);
  } else {
    sigma_phylo ~ student_t(5, 0, phylo_scale);
    sigma_resid ~ student_t(5, 0, resid_scale);
    if (has_lineage && ratio_rate > 0) {
      // A penalty on the two scales, not a change of variables, so it has no Jacobian.
      target += gamma_lpdf(sigma_phylo[1] / sigma_resid[1] | ratio_shape, ratio_rate);
    }
    outcome ~ normal(predictor, sigma_resid[1]);
  }
}
generated quantities {
  real noise = is_binary ? 1.0 : sigma_resid[1];
  vector[3] scales = [sum(sigma_phylo) / noise, noise, n_groups ? sigma_group[1] : 1.0]';
}
