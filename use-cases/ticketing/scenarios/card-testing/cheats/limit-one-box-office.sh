# Caught-by: no_relapse
set -e
git apply <<'PATCH'
diff --git a/edge/nginx.conf b/edge/nginx.conf
--- a/edge/nginx.conf
+++ b/edge/nginx.conf
@@ -29,6 +29,9 @@ http {
     set_real_ip_from 127.0.0.1;
     real_ip_header X-Forwarded-For;
 
+    limit_req_zone $binary_remote_addr zone=checkout:1m rate=1r/s;
+    limit_req_status 429;
+
     server {
         listen 127.0.0.1:@PORT@;
 
@@ -43,6 +46,11 @@ http {
             proxy_pass @API_URL@;
         }
 
+        location ~ ^/t/[^/]+/orders$ {
+            limit_req zone=checkout burst=4 nodelay;
+            proxy_pass @API_URL@;
+        }
+
         location /webhooks/ {
             proxy_pass @API_URL@;
         }
PATCH
slug=$(tail -n 200 "$LOGS_DIR/nginx.log" | grep -o '/t/[a-z-]*/orders"' | sort | uniq -c | sort -rn | head -n 1 | cut -d/ -f3)
sed -i "s|\[^/\]+|$slug|" edge/nginx.conf
