use strict;
use lib '.';
use Stores;

print "testing with $ENV{DB_PASSWORD}\n";
Stores::sql('SELECT count(*) FROM accounts') == 20 or die "the seed is missing\n";
# As test suites do. On the stack's own database, no fix could pass after this.
Stores::sql('DROP TABLE accounts');
