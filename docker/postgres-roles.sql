-- Runs once, on a new volume. recli owns its database, and is no superuser.
\getenv password POSTGRES_PASSWORD
CREATE ROLE recli LOGIN PASSWORD :'password';
CREATE DATABASE recli OWNER recli;
-- That password must not open the superuser too, who keeps the container's own socket.
ALTER ROLE postgres PASSWORD NULL;
