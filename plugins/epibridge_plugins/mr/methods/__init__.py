"""The statistical methods of Mendelian randomization. They take arrays and open no file."""
