"""The lasso and the elastic net, in any family that has them. docs/lasso.md gives the objective and the method."""
