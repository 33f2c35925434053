# Just enough of the two wire protocols to need nothing but Perl itself.
package Stores;
use strict;
use IO::Socket::INET;

sub connected { IO::Socket::INET->new("127.0.0.1:$_[0]") or die "cannot connect: $!\n" }
sub framed { $_[0] . pack('N', 4 + length $_[1]) . $_[1] }

# The first column of the last row.
sub sql {
    my ($db, $value, $asked) = connected($ENV{DB_PORT});
    print $db framed('', pack('nn', 3, 0) . "user\0app\0database\0postgres\0\0");
    while (read($db, my $head, 5)) {
        my ($kind, $size) = unpack 'aN', $head;
        read($db, my $body, $size - 4);
        die "$1\n" if $kind eq 'E' && $body =~ /\0M([^\0]*)/;
        print $db framed('p', "$ENV{DB_PASSWORD}\0") if $kind eq 'R' && unpack('N', $body) == 3;
        $value = unpack 'x2 N/a', $body if $kind eq 'D';
        next if $kind ne 'Z';
        print $db $asked ? framed('X', '') : framed('Q', "$_[0]\0");
        return $value if $asked++;
    }
    die "the database hung up\n";
}

sub redis {
    my $server = connected($ENV{REDIS_PORT});
    print $server "@_\r\n";
    return <$server> =~ /^[:+](\w+)/ ? $1 : undef;
}

1;
