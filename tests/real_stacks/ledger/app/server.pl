use strict;
use lib '.';
use IO::Socket::INET;
use Stores;

$SIG{PIPE} = 'IGNORE';
my %answered = (200 => 0, 500 => 0);
warn "connecting to $ENV{DATABASE}\n";

sub answer {
    my ($path, $head) = @_;
    return 200, 'ok' if $path eq '/health';
    return 200, join '', map "answers_total{code=\"$_\"} $answered{$_}\n", 200, 500
        if $path eq '/metrics';
    if ($path eq '/login') {
        return 403, 'wrong password' if index($head, "X-Password: $ENV{LOGIN}\r") < 0;
        Stores::redis('SET', my $token = int rand 1e9, 1);
        return 200, $token;
    }
    my ($token) = $head =~ /^X-Session: (\d+)/m;
    return 401, 'log in' unless $token && Stores::redis('EXISTS', $token);
    my ($id) = $path =~ /(\d+)/;
    my $balance = eval { Stores::sql("SELECT balance FROM accounts WHERE id = $id") };
    warn $@ if $@;
    $answered{ my $code = $@ ? 500 : 200 }++;
    return $code, $balance;
}

my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ENV{PORT}", Listen => 128, Reuse => 1)
    or die "cannot listen: $!\n";
while (my $client = $server->accept) {
    my $head = do { local $/ = "\r\n\r\n"; <$client> } or next;
    my ($code, $body) = answer($head =~ /^\w+ (\S+)/ && "$1", $head);
    print $client "HTTP/1.0 $code .\r\nContent-Type: text/plain\r\n\r\n$body";
}
