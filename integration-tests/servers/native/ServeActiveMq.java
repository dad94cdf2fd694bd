import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.plugin.StatisticsBrokerPlugin;
import org.apache.activemq.security.AuthenticationUser;
import org.apache.activemq.security.SimpleAuthenticationPlugin;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** ActiveMQ Classic with its default policies, listening on the address given. */
public class ServeActiveMq {
  public static void main(String[] args) throws Exception {
    var store = new KahaDBPersistenceAdapter();
    store.setDirectory(new File("kahadb"));
    store.setJournalDiskSyncStrategy("periodic");
    store.getLocker().setLockAcquireSleepInterval(500);

    var broker = new BrokerService();
    broker.setUseJmx(false);
    broker.setPersistenceAdapter(store);
    // Only the statistics plugin lets the tests count a queue's messages over AMQP.
    var login = new SimpleAuthenticationPlugin(List.of(new AuthenticationUser("test", "test", "users")));
    broker.setPlugins(new BrokerPlugin[] {new StatisticsBrokerPlugin(), login});
    broker.addConnector("amqp://" + args[0] + "?wireFormat.idleTimeout=6000");
    broker.start();
    broker.waitUntilStopped();
  }
}
