from outside import set_at

set_at("mailer", seconds=2.2)
