project('sieve', 'c')
executable('sieve', '../sieve.c', dependencies: dependency('goro'))
