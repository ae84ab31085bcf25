from .chips import plot_chips as plot_chips
from .report import plot_components as plot_components
from .report import plot_densities as plot_densities
from .samples import check as check
