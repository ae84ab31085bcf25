from .example import write_example as write_example
from .figures import plot_acceleration as plot_acceleration
from .figures import plot_ages as plot_ages
from .figures import plot_correlations as plot_correlations
from .figures import plot_intervals as plot_intervals
from .figures import plot_sexes as plot_sexes
from .paragraph import methods_paragraph as methods_paragraph
from .tables import score_intervals as score_intervals
