"""The elastic net as glmnet defines it (Friedman, Hastie and Tibshirani 2010).

The scikit-learn estimator is in the module ``estimator``, so that nothing here imports scikit-learn.
"""

from epibridge.stats.elastic_net.cross_validation import CrossValidation, cross_validate
from epibridge.stats.elastic_net.path import THRESHOLD, ElasticNetPath, elastic_net_path
from epibridge.stats.folds import assign_folds

__all__ = ["THRESHOLD", "CrossValidation", "ElasticNetPath", "assign_folds", "cross_validate", "elastic_net_path"]
