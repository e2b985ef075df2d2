<?xml version="1.0" encoding="UTF-8"?>
<!-- For simulations on Fast DDS 3. By default a writer with a reliable reader, such as the recorder,
     wakes its timer thread twice for each message. A request to send a message again is now
     ignored for its first 50 ms, and in return it is invited every 0.2 s instead of every 3 s. -->
<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="simulation" is_default_profile="true">
    <times>
      <heartbeat_period><sec>0</sec><nanosec>200000000</nanosec></heartbeat_period>
      <nack_supression_duration><sec>0</sec><nanosec>50000000</nanosec></nack_supression_duration>
    </times>
  </data_writer>
</profiles>
